#include "analysis/phrases.h"

#include "common/text.h"
#include "profile/terms.h"

#define NAME_COLUMNS 56

const char *site_label(const struct frame *site)
{
	if (site->file && site->line)
		return text_interned("%s:%s%u", text_basename(site->file),
				     site->approximate ? "~" : "", site->line);
	return frame_name(site);
}

/* Command lines are quoted. Descriptions, which start with an article or the like, are not. */
static char *quoted(const char *name)
{
	static const char *const openings[] = { "a ",	   "an ",  "another ",
						"one of ", "the ", "thread " };
	g_autofree char *text = text_elided(name, NAME_COLUMNS);

	for (size_t i = 0; i < G_N_ELEMENTS(openings); i++)
		if (g_str_has_prefix(text, openings[i]))
			return g_steal_pointer(&text);
	return g_strdup_printf("`%s`", text);
}

const char *waiter_name(const struct cause *cause)
{
	return !cause->asynchronous ? "thread" : is_upstream(cause) ? "request" : "goroutine";
}

char *cause_phrase(const struct cause *cause)
{
	g_autofree char *resource = cause->class == CLASS_CHILD || cause->class == CLASS_PIPE
					    ? quoted(cause->resource)
					    : text_elided(cause->resource, NAME_COLUMNS);

	if (cause->class == CLASS_ON_CPU)
		return g_strdup("computing");
	if (cause->class == CLASS_SLEEP)
		return g_strdup("sleeping");
	return g_strdup_printf("%s %s", cause->action, resource);
}

char *placed_phrase(const struct cause *cause)
{
	g_autofree char *phrase = cause_phrase(cause);
	const struct frame *site = cause->site;

	if (!site || !site->function || site->role > ROLE_LIBRARY)
		return g_steal_pointer(&phrase);
	return g_strdup_printf("%s %s %s", phrase, site->line ? "at" : "in", site_label(site));
}

char *waker_phrase(const struct cause *cause)
{
	g_autofree char *waker = cause->waker ? quoted(cause->waker) : NULL;
	g_autofree char *doing = NULL;

	if (!waker || !cause->meanwhile)
		return g_steal_pointer(&waker);
	doing = placed_phrase(cause->meanwhile);
	return g_strdup_printf("%s, which was %s", waker, doing);
}

bool waker_is_telling(const struct cause *cause, const struct cause *link)
{
	return link->meanwhile ||
	       (link == cause && cause->waker != cause->resource && cause->class != CLASS_SLEEP);
}

bool frame_is_folded(const struct frame *frame)
{
	return frame->role == ROLE_RUNTIME || (!frame->function && !frame->line);
}
