/* The state of the screens, and the keys that work in all of them. */
#include <string.h>

#include "common/text.h"
#include "tui/view.h"

#define PATIENCE_NS (10 * NS_PER_MS)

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

const char *tui_dead_keys(const struct tui *tui)
{
	if (tui->live)
		return "";
	if (!tui->ending)
		return "p rS";
	return tui->window.end ? "r" : "p r";
}

static void adopt(struct tui *tui, const struct study *study)
{
	flame_free(tui->study.flame);
	if (tui->analysis != study->analysis)
		analysis_free(tui->analysis);
	tui->study = *study;
	tui->analysis = study->analysis;
	tui->loaded = NULL;
}

static bool has_same_threads(const struct selection *a, const struct selection *b)
{
	return a->process == b->process && a->thread == b->thread;
}

/* A pause keeps its analysis even when the slices in it have since been folded. */
static bool is_analysed(const struct tui *tui, const struct selection *wanted)
{
	const struct selection *shown = tui->analysis ? &tui->analysis->selection : NULL;

	return shown && has_same_threads(wanted, shown) &&
	       ((wanted->from == shown->from && wanted->to == shown->to) ||
		(tui->window.end == shown->to && tui->window.length_ns == tui->study.length_ns));
}

static struct study wanted_study(const struct tui *tui)
{
	struct study study = {
		.profile = tui->profile,
		.selection = window_slices(&tui->window, tui->profile),
		.length_ns = tui->window.length_ns,
		.with_flame = tui_view(tui) == &flame_view,
		.unfolded = tui->unfolded,
		.measure = tui->measure,
	};

	if (!tui->tab->unfocused) {
		study.selection.process = tui->process;
		study.selection.thread = tui->thread;
	}
	if (is_analysed(tui, &study.selection))
		study.analysis = tui->analysis;
	return study;
}

static bool lacks_flame(const struct study *shown, const struct study *wanted)
{
	return wanted->with_flame && (!shown->flame || shown->measure != wanted->measure ||
				      shown->unfolded != wanted->unfolded);
}

/* What is quick to make is waited for, so that a small target's screen is drawn once. */
static void order(struct tui *tui, struct study *wanted)
{
	if (wanted->analysis && !lacks_flame(&tui->study, wanted)) {
		tui->study.length_ns = wanted->length_ns;
	} else if (wanted->selection.from < wanted->selection.to) {
		analyst_start(wanted);
		if (analyst_take(wanted, tui->analysis ? PATIENCE_NS : FOR_EVER_NS))
			adopt(tui, wanted);
	} else {
		adopt(tui, &(struct study){ 0 });
	}
}

/* Analyses only if the selection has changed, and loads the view only if it must. */
static void catch_up(struct tui *tui)
{
	const struct view *view = tui_view(tui);
	struct study wanted = wanted_study(tui);

	if (!analyst_has_study())
		order(tui, &wanted);
	tui->behind =
		analyst_has_study() &&
		(wanted.length_ns != tui->study.length_ns || lacks_flame(&tui->study, &wanted) ||
		 !has_same_threads(&wanted.selection, &tui->study.selection));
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
	tui->measure = MEASURE_BY_VERDICT;
	return tui;
}

void tui_free(struct tui *tui)
{
	adopt(tui, &(struct study){ 0 });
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

	if (tui->services.save(tui->profile, path))
		tui->message = terminal_take_message();
	else
		tui->message = g_strdup_printf("Saved; browse it with `offcpu top -i %s`",
					       text_typed(path));
}

/* Returns whether the key changed the stretch of time. */
static bool window_key(struct tui *tui, int key)
{
	u32 count = tui->profile->slices->len;

	if (key == 'w') {
		window_next_length(&tui->window);
		tui->window_chosen = true;
	} else if (key == '[' || key == ']') {
		window_step(&tui->window, tui->profile, key == ']');
	} else if (key == 'p' || key == ' ') {
		tui->window.end = tui->window.end ? 0 : count;
	} else if (key == 'r') {
		tui->window.origin = tui->profile->fence = count;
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

	if (key <= CHAR_MAX && strchr(tui_dead_keys(tui), key))
		return false;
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
		if (tui->profile->slices->len)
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

bool tui_update(struct tui *tui)
{
	bool staying = answer_keys(tui);
	struct study study;

	/* Keys act on the last study while the next is being made. */
	while (staying && analyst_is_busy() && terminal_wait(-1) && analyst_is_busy())
		staying = answer_keys(tui);
	/* The next call draws it: held keys must not keep the caller from its capture. */
	if (analyst_take(&study, FOR_EVER_NS)) {
		adopt(tui, &study);
		terminal_wake();
	}
	if (staying && tui->live)
		window_fold(&tui->window, tui->profile);
	return staying;
}
