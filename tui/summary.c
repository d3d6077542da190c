/* The top of the screen: the verdict, and a bar of where wall time goes. */
#include <math.h>

#include "common/text.h"
#include "tui/view.h"

#define LABEL_WIDTH 8
#define PARTS (CLASS_COUNT + 1)

struct part {
	const char *name, *glyph;
	enum style style;
	u64 ns;
};

static void draw_verdict(const struct analysis *analysis, struct pen *pen)
{
	struct pen box = *pen;
	/* The height never changes with the words, so that nothing below jumps. */
	int lines = COLS >= 160 ? 1 : 2;

	box.x++;
	box.right--;
	pen_wrap(&box, analysis->verdict == VERDICT_IDLE ? STYLE_GOOD : STYLE_STRONG,
		 lines + (LINES >= TALL_SCREEN), analysis->verdict_text);
	pen->y += lines + (LINES >= TALL_SCREEN);
}

/* On CPU, the runqueue, the other classes, and idle. */
static void list_parts(const struct analysis *analysis, struct part *parts)
{
	for (int state = 0; state < STATE_COUNT; state++)
		for (int class = 0; class < CLASS_COUNT; class ++)
			if (class_state(class) == (enum state)state)
				*parts++ = (struct part){ class == CLASS_ON_CPU ? "on CPU"
										: class_name(class),
							  class_glyph(class), STYLE_CLASS + class,
							  analysis->class_ns[class] };
	*parts = (struct part){ "idle", "░", STYLE_FAINT, analysis->idle_ns };
}

static void draw_bar(const struct part *parts, double wall_ns, struct pen *pen)
{
	int start = pen->x, width = pen_room(pen) - 1;
	double sum = 0;

	for (const struct part *part = parts; part < parts + PARTS; part++) {
		sum += part->ns;
		pen_repeat(pen, part->style, part->glyph,
			   start + lround(MIN(sum / wall_ns, 1) * width) - pen->x);
	}
	pen_newline(pen);
}

static char *legend_entry(const struct part *part, double wall_ns)
{
	return g_strdup_printf(" %s %s  ", part->name, text_percent(part->ns / wall_ns).text);
}

/* Where they do not all fit, the smallest parts go unnamed. */
static void draw_legend(const struct part *parts, double wall_ns, struct pen *pen)
{
	bool named[PARTS] = { false };

	for (int room = pen_room(pen) + 2;;) {
		g_autofree char *entry = NULL;
		int next = -1;

		for (int i = 0; i < PARTS; i++)
			if (!named[i] && parts[i].ns && (next < 0 || parts[i].ns > parts[next].ns))
				next = i;
		if (next < 0)
			break;
		entry = legend_entry(&parts[next], wall_ns);
		room -= 1 + pen_measure(entry);
		if (room < 0)
			break;
		named[next] = true;
	}
	for (int i = 0; i < PARTS; i++) {
		g_autofree char *entry = legend_entry(&parts[i], wall_ns);

		if (!named[i])
			continue;
		pen_put(pen, parts[i].style, parts[i].glyph);
		pen_put(pen, STYLE_PLAIN, g_strchomp(entry));
		pen->x += 2;
	}
	pen_newline(pen);
}

void summary_draw(const struct tui *tui, struct pen *pen)
{
	const struct analysis *analysis = tui->analysis;
	double wall_ns = MAX(analysis->totals.wall_ns, 1);
	bool tall = LINES >= TALL_SCREEN;
	struct part parts[PARTS];

	pen->y += tall;
	draw_verdict(analysis, pen);
	list_parts(analysis, parts);
	pen_field(pen, STYLE_HEADING, LABEL_WIDTH, FIT_LEFT, " time");
	draw_bar(parts, wall_ns, pen);
	pen->x = LABEL_WIDTH;
	draw_legend(parts, wall_ns, pen);
	pen->y += tall;
	timeline_draw(tui, pen, tall ? 4 : 2);
	pen->y += tall;
}
