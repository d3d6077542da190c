/* What the views share. Each is one file, and keeps its own cursor. */
#pragma once

#include "tui/analyst.h"
#include "tui/controls.h"
#include "tui/tui.h"

/* A screen of this many lines has room for everything at once. */
#define TALL_SCREEN 44
#define SUMMARY_MARGIN 8

/* Which slices are shown. */
struct window {
	u64 length_ns; /* 0 for all */
	u32 origin;    /* the first slice since the last reset */
	u32 end;       /* where a pause stopped it; 0 while it follows the newest */
};

struct tui {
	struct profile *profile;
	struct tui_services services;
	bool live;
	const char *ending; /* why it is live no longer, or NULL */

	struct window window;
	bool window_chosen;
	const struct process_info *process; /* either narrows the analysis */
	const struct thread_info *thread;
	struct study study;	   /* the one on the screen */
	struct analysis *analysis; /* its analysis; NULL while the window is empty */
	bool behind;		   /* a key has asked for another, which is being made */

	const struct view *tab;
	const struct view *page; /* opened over the tab, or NULL */
	const struct view *loaded, *drawn;
	u64 opened; /* the identity of the finding in detail_view */
	bool show_idle, unfolded;
	int measure; /* of the flame graph */
	struct prompt filter, save_as;
	char *message; /* shown until the next key */
	bool leaving;
};

struct view {
	const char *name;
	const char *hints;
	bool tall;	 /* on a short screen it takes the summary's place */
	bool unfocused;	 /* it shows every thread, whichever is chosen */
	bool standalone; /* it needs no analysis */
	bool filters;
	/* Called before the others whenever the analysis or a setting has changed. May be NULL. */
	void (*load)(struct tui *tui);
	void (*draw)(struct tui *tui, struct pen *pen);
	/* Returns whether it took the key. */
	bool (*key)(struct tui *tui, int key);
	void (*next_sort)(void); /* may be NULL */
};

extern const struct view causes_view, threads_view, stalls_view, flame_view, output_view;
extern const struct view detail_view, help_view, notices_view;

/* The tabs in order; NULL after the last. */
const struct view *tui_tab(const struct tui *tui, int index);
void tui_show_tab(struct tui *tui, const struct view *tab);

/* The letters that do nothing now, as "p" does in a recording. */
const char *tui_dead_keys(const struct tui *tui);

/* The view on the screen. */
const struct view *tui_view(const struct tui *tui);

/* Draws the whole screen, of which the next two are parts. */
void screen_draw(struct tui *tui);
void summary_draw(const struct tui *tui, struct pen *pen);
void timeline_draw(const struct tui *tui, struct pen *pen, int rows);

/* Opens the page about a finding, which may be NULL. */
void detail_open(struct tui *tui, const struct finding *finding);

/* All about a finding, or the gist of it if the box is small. */
void detail_preview(const struct tui *tui, struct pen *pen, const struct finding *finding);

/* Parts of that page. */
void detail_draw_source(const struct tui *tui, struct pen *pen, const struct finding *finding);
void detail_draw_stack(const struct tui *tui, struct pen *pen, const struct finding *finding);
void detail_heading(struct pen *pen, const char *title, const char *remark);

/* The slices in a window. Empty if `from` is `to`. */
struct selection window_slices(const struct window *window, const struct profile *profile);
void window_next_length(struct window *window);

/* Moves its end by half its length, forwards or back. */
void window_step(struct window *window, const struct profile *profile, bool forwards);

/* Folds what the window can no longer reach. */
void window_fold(const struct window *window, struct profile *profile);
