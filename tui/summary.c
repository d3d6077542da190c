/* The top of the screen: the verdict, and a bar of where wall time goes. */
#include <math.h>

#include "common/text.h"
#include "output/overview.h"
#include "tui/view.h"

#define PARTS (PART_IDLE + 1)

struct part {
	const char *name, *glyph;
	enum style style;
	u64 ns;
};

static void draw_verdict(const struct analysis *analysis, struct pen *pen)
{
	struct pen box = *pen;
	/* The height never changes with the words, so that nothing below jumps. */
	int lines = COLS >= 160 && LINES < TALL_SCREEN ? 1 : 2;

	box.x++;
	box.right--;
	pen_wrap(&box, analysis->verdict == VERDICT_IDLE ? STYLE_GOOD : STYLE_STRONG, lines,
		 analysis->verdict_text);
	pen->y += lines;
}

/* On CPU, the runqueue, the other classes, and idle; returns their sum. */
static double list_parts(const struct analysis *analysis, struct part *parts)
{
	struct time_split split = time_split_of(analysis);

	for (int state = 0; state < STATE_COUNT; state++)
		for (int kind = 0; kind < CLASS_COUNT; kind++)
			if (class_state(kind) == (enum state)state)
				*parts++ = (struct part){ kind == CLASS_ON_CPU ? "on CPU"
									       : class_name(kind),
							  class_glyph(kind), STYLE_CLASS + kind,
							  split.part_ns[kind] };
	*parts = (struct part){ "idle", "░", STYLE_FAINT, split.part_ns[PART_IDLE] };
	return MAX(split.wall_ns, 1);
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
	bool tall = LINES >= TALL_SCREEN;
	struct part parts[PARTS];
	double wall_ns = list_parts(analysis, parts);

	pen->y += tall;
	draw_verdict(analysis, pen);
	pen_field(pen, STYLE_HEADING, SUMMARY_MARGIN, FIT_LEFT, " time");
	draw_bar(parts, wall_ns, pen);
	pen->x = SUMMARY_MARGIN;
	draw_legend(parts, wall_ns, pen);
	pen->y += tall;
	timeline_draw(tui, pen, tall ? 4 : 2);
	pen->y += tall;
}
