/* The state of the screens, and the keys that work in all of them. */
#include <string.h>
#include <unistd.h>

#include "tui/analyst.h"
#include "tui/view.h"

const struct view *tui_tab(const struct tui *tui, int index)
{
	static const struct view *const tabs[] = { &causes_view, &threads_view, &stalls_view,
						   &flame_view, &output_view };
	int count = G_N_ELEMENTS(tabs) - !tui->services.command_output;

	return index < count ? tabs[index] : NULL;
}

const struct view *tui_view(const struct tui *tui)
{
	return tui->page ?: tui->tab;
}

static void drop_analysis(struct tui *tui)
{
	g_clear_pointer(&tui->analysis, analysis_free);
	tui->loaded = NULL;
}

/* A pause keeps its analysis even when the slices in it have since been folded. */
static bool is_current(const struct tui *tui, const struct selection *wanted)
{
	const struct selection *shown = &tui->analysis->selection;
	bool paused = tui->window.end == shown->to && tui->window.length_ns == tui->analysed_ns;

	return (paused || (wanted->from == shown->from && wanted->to == shown->to)) &&
	       wanted->process == shown->process && wanted->thread == shown->thread;
}

static struct selection selection_in(const struct tui *tui, const struct window *window)
{
	struct selection selection = window_slices(window, tui->profile);

	if (!tui->tab->unfocused) {
		selection.process = tui->process;
		selection.thread = tui->thread;
	}
	return selection;
}

static void adopt_analysis(struct tui *tui, struct analysis *analysis)
{
	drop_analysis(tui);
	tui->analysis = analysis;
	tui->edition++;
}

/* Analyses only if the selection has changed, and loads the view only if it must. */
static void catch_up(struct tui *tui)
{
	struct selection selection = selection_in(tui, &tui->window);
	const struct view *view = tui_view(tui);

	if (tui->analysis && !is_current(tui, &selection))
		drop_analysis(tui);
	if (!tui->analysis && selection.from < selection.to) {
		analysis_free(analyst_finish());
		adopt_analysis(tui, analysis_new(tui->profile, &selection));
	}
	tui->analysed_ns = tui->window.length_ns;
	if (tui->loaded != view && view->load && tui->analysis)
		view->load(tui);
	tui->loaded = tui->analysis ? view : NULL;
}

struct tui *tui_new(struct profile *profile, const struct selection *stretch,
		    const struct tui_services *services)
{
	struct tui *tui = g_new0(struct tui, 1);

	tui->profile = profile;
	tui->services = *services;
	tui->live = !stretch;
	if (stretch)
		tui->window =
			(struct window){ .origin = stretch->from,
					 .end = stretch->to < profile->slices->len ? stretch->to
										   : 0 };
	else
		tui->window.length_ns = 10 * NS_PER_S;
	tui->tab = &causes_view;
	return tui;
}

void tui_free(struct tui *tui)
{
	drop_analysis(tui);
	g_free(tui->message);
	g_free(tui);
}

void tui_end(struct tui *tui, const char *why)
{
	tui->live = false;
	tui->ending = why;
	if (!tui->window_chosen && !tui->window.end)
		tui->window.length_ns = 0;
}

void tui_show_tab(struct tui *tui, const struct view *tab)
{
	if (tab != tui->tab)
		tui->filter.text[0] = '\0';
	tui->tab = tab;
	tui->page = NULL;
}

static void turn_tab(struct tui *tui, int key)
{
	int count = 1, current = 0;

	for (; tui_tab(tui, count); count++)
		if (tui_tab(tui, count) == tui->tab)
			current = count;
	if (key == '\t' || key == KEY_BTAB)
		tui_show_tab(tui, tui_tab(tui, (current + (key == '\t' ? 1 : count - 1)) % count));
	else if (key - '1' < count)
		tui_show_tab(tui, tui_tab(tui, key - '1'));
}

/* Undoes the latest of the things that narrow the screen. */
static void go_back(struct tui *tui)
{
	if (tui->page) {
		tui->page = NULL;
	} else if (*tui->filter.text) {
		tui->filter.text[0] = '\0';
	} else {
		tui->process = NULL;
		tui->thread = NULL;
	}
}

static void ask_where_to_save(struct tui *tui)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *name = g_date_time_format(now, "offcpu-%Y%m%d-%H%M%S.offcpu");

	tui->save_as.label = "Save as";
	g_strlcpy(tui->save_as.text, name, sizeof(tui->save_as.text));
}

static void save(struct tui *tui)
{
	const char *path = tui->save_as.text;

	if (!access(path, F_OK) || !strcmp(path, "-"))
		tui->message = g_strdup_printf("Not saved: %s exists; choose another name", path);
	else if (tui->services.save(tui->profile, path))
		tui->message = terminal_take_message();
	else
		tui->message = g_strdup_printf("Saved; browse it with `offcpu top -i %s`", path);
}

/* Returns whether the key changed the stretch of time. */
static bool window_key(struct tui *tui, int key)
{
	u32 count = tui->window.known;

	if (key == 'w') {
		window_next_length(&tui->window);
		tui->window_chosen = true;
	} else if (key == '[' || key == ']') {
		window_step(&tui->window, tui->profile, key == ']');
	} else if (key == 'p' || key == ' ') {
		tui->window.end = tui->window.end || !tui->live ? 0 : count;
	} else if (key == 'r' && tui->live) {
		tui->window.origin = tui->profile->fence = tui->profile->slices->len;
		tui->window.end = 0;
	} else {
		return false;
	}
	return true;
}

/* Returns whether the key changed what the view holds. */
static bool common_key(struct tui *tui, int key)
{
	const struct view *view = tui_view(tui);

	switch (key) {
	case 'q':
	case KEY_F(10):
		tui->leaving = true;
		return false;
	case '1' ... '9':
	case '\t':
	case KEY_BTAB:
		turn_tab(tui, key);
		return true;
	case KEY_ESCAPE:
	case KEY_BACKSPACE:
		go_back(tui);
		return true;
	case '?':
	case KEY_F(1):
		tui->page = view == &help_view ? NULL : &help_view;
		return false;
	case 'n':
		tui->page = view == &notices_view ? NULL : &notices_view;
		return false;
	case '/':
		tui->filter.label = view->filters ? "Filter" : NULL;
		return false;
	case 's':
		if (view->next_sort)
			view->next_sort();
		return true;
	case 'i':
		tui->show_idle = !tui->show_idle;
		return true;
	case 'f':
		tui->unfolded = !tui->unfolded;
		return true;
	case 'S':
		if (tui->services.save && tui->profile->slices->len)
			ask_where_to_save(tui);
		return false;
	default:
		return window_key(tui, key);
	}
}

static void take_key(struct tui *tui, int key)
{
	const struct view *view = tui_view(tui);

	if (key == KEY_RESIZE)
		return;
	g_clear_pointer(&tui->message, g_free);
	if (tui->save_as.label) {
		prompt_key(&tui->save_as, key);
		if (!tui->save_as.label && *tui->save_as.text)
			save(tui);
		return;
	}
	if (prompt_key(&tui->filter, key)) {
		tui->loaded = NULL;
		return;
	}
	catch_up(tui);
	/* A view learns the size of a page by drawing, and keys may be typed ahead of that. */
	if (tui->drawn != view)
		screen_draw(tui);
	if ((tui->analysis || view->standalone) && view->key(tui, key))
		return;
	if (common_key(tui, key))
		tui->loaded = NULL;
}

static bool answer_keys(struct tui *tui)
{
	for (int key; !tui->leaving && (key = terminal_key()) != ERR;)
		take_key(tui, key);
	if (tui->leaving || terminal_should_leave())
		return false;
	catch_up(tui);
	screen_draw(tui);
	return true;
}

/* Keys act on the last analysis while the next is being made. */
static void take_in_slices(struct tui *tui)
{
	struct window next = tui->window;
	struct analysis *fresh;
	struct selection selection;

	next.known = tui->profile->slices->len;
	selection = selection_in(tui, &next);
	if (tui->analysis && selection.from < selection.to && !is_current(tui, &selection))
		analyst_start(tui->profile, &selection);
	while (analyst_is_busy() && terminal_wait(-1) && analyst_is_busy() && answer_keys(tui))
		;
	fresh = analyst_finish();
	if (fresh)
		adopt_analysis(tui, fresh);
	tui->window.known = next.known;
}

bool tui_update(struct tui *tui)
{
	if (tui->window.known < tui->profile->slices->len)
		take_in_slices(tui);
	if (!answer_keys(tui))
		return false;
	/* A key that has come meanwhile is not kept waiting for this as well. */
	if (tui->live && !terminal_wait(0))
		window_fold(&tui->window, tui->profile);
	return true;
}
