/* The code behind a finding: the source around its site, and its stack. */
#include "analysis/phrases.h"
#include "common/text.h"
#include "tui/view.h"

#define KIND_WIDTH 7

static char *expand_tabs(const char *line)
{
	g_auto(GStrv) parts = g_strsplit(line, "\t", -1);

	return g_strjoinv("    ", parts);
}

void detail_draw_source(const struct tui *tui, struct pen *pen, const struct finding *finding)
{
	const struct frame *site = finding->cause->site;
	const struct source *source = site ? profile_source(tui->profile, site) : NULL;

	if (!source)
		return;
	detail_heading(pen, "Source", site->file ?: "");
	for (u32 i = 0; source->lines[i]; i++) {
		g_autofree char *line = expand_tabs(source->lines[i]);
		bool here = source->first_line + i == site->line;

		pen_print(pen, here ? STYLE_ALARM : STYLE_FAINT, " %s %4u ", here ? "▸" : " ",
			  source->first_line + i);
		pen_put(pen, STYLE_FAINT, "│ ");
		pen_put(pen, here ? STYLE_STRONG : STYLE_PLAIN, line);
		pen_newline(pen);
	}
}

static void draw_frame(struct pen *pen, const struct frame *frame, bool is_site)
{
	static const enum style styles[FRAME_ROLES] = {
		[ROLE_APPLICATION] = STYLE_STRONG,
		[ROLE_LIBRARY] = STYLE_PLAIN,
		[ROLE_RUNTIME] = STYLE_PLAIN,
		[ROLE_MARKER] = STYLE_WARNING,
	};
	g_autoptr(GString) place = g_string_new(NULL);

	if (frame->line)
		g_string_append(place, site_label(frame));
	else if (frame->function && frame->module && frame->kind != FRAME_KERNEL)
		g_string_append(place, text_basename(frame->module));
	if (frame->inlined)
		g_string_append(place, " (inlined)");
	pen_put(pen, STYLE_ALARM, is_site ? " ▸ " : "   ");
	pen_field(pen, STYLE_FAINT, KIND_WIDTH, FIT_LEFT, frame_kind_name(frame->kind));
	pen_field(pen, styles[frame->role],
		  MIN(pen_measure(frame_name(frame)),
		      MAX(pen_room(pen) - pen_measure(place->str) - 2, pen_room(pen) / 2)),
		  FIT_LEFT, frame_name(frame));
	pen_print(pen, is_site ? STYLE_SITE : STYLE_FAINT, "  %s", place->str);
	pen_newline(pen);
}

static bool is_hidden(const struct tui *tui, const struct cause *cause, u32 depth)
{
	const struct frame *frame = cause->stack->frames[depth];

	return !tui->unfolded && frame != cause->site && frame_is_folded(frame);
}

void detail_draw_stack(const struct tui *tui, struct pen *pen, const struct finding *finding)
{
	const struct cause *cause = finding->cause;
	const struct stack *stack = cause->stack;
	bool marked = false;

	detail_heading(pen, "Stack",
		       tui->unfolded ? "innermost first; f folds" : "innermost first; f unfolds");
	for (u32 at = 0, end; at < stack->depth; at = end) {
		for (end = at; end < stack->depth && is_hidden(tui, cause, end);)
			end++;
		if (end > at + 1) {
			pen->x += 3 + KIND_WIDTH;
			pen_print(pen, STYLE_FAINT, "… %u frames from %s", end - at,
				  frame_name(stack->frames[end - 1]));
			pen_newline(pen);
			continue;
		}
		draw_frame(pen, stack->frames[at], !marked && stack->frames[at] == cause->site);
		marked |= stack->frames[at] == cause->site;
		end = at + 1;
	}
}
