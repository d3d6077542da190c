/* A flame graph that hangs from its root, walked and zoomed by keys. */
#include <math.h>
#include <string.h>

#include "common/text.h"
#include "tui/view.h"

/* A node, with the way to it by name, which finds it again in the next tree. */
struct place {
	const struct flame_node *node;
	GPtrArray *names;
};

static const struct flame *flame;     /* NULL until it has been made */
static const struct flame_node *base; /* the top of what may be shown; NULL if that is nothing */
static struct place cursor, zoom;
static int first_row, page;
static char sought[sizeof(((struct prompt *)NULL)->text)];

static void place_set(struct place *place, const struct flame_node *node)
{
	place->node = node;
	g_ptr_array_set_size(place->names, node == base ? 0 : node->depth);
	for (; place->names->len && node->parent; node = node->parent)
		place->names->pdata[node->depth - 1] = (gpointer)node->name;
}

static bool is_within(const struct flame_node *node, const struct flame_node *ancestor)
{
	while (node && node != ancestor)
		node = node->parent;
	return node != NULL;
}

static const struct flame_node *child_named(const struct flame_node *node, const char *name)
{
	for (u32 i = 0; i < node->child_count; i++)
		if (node->children[i].name == name)
			return &node->children[i];
	return NULL;
}

/* Gets as near as the new tree allows, and stays under `top`. */
static void place_find(struct place *place, const struct flame_node *top)
{
	const struct flame_node *node = top, *child;

	if (!place->names)
		place->names = g_ptr_array_new();
	while (node->parent)
		node = node->parent;
	while (node->depth < place->names->len &&
	       (child = child_named(node, place->names->pdata[node->depth])))
		node = child;
	place->node = is_within(node, top) ? node : top;
}

static const struct flame_node *heaviest_match(const struct flame_node *node, const char *filter)
{
	const struct flame_node *best = NULL;

	if (filter_matches(filter, node->name))
		return node;
	for (u32 i = 0; i < node->child_count; i++) {
		const struct flame_node *match = heaviest_match(&node->children[i], filter);

		if (match && (!best || match->total_ns > best->total_ns))
			best = match;
	}
	return best;
}

static void load(struct tui *tui)
{
	int chosen = study_measure(&tui->study);
	const struct flame_node *match;

	flame = tui->study.flame;
	if (!flame)
		return;
	base = chosen == MEASURE_ASYNCHRONOUS ? &flame->asynchronous : &flame->root;
	if (!base->child_count)
		base = NULL;
	else if (chosen != MEASURE_ASYNCHRONOUS && !tui->show_idle)
		base = base->children->idle ? NULL : base->children;
	if (!base)
		return;
	place_find(&zoom, base);
	place_find(&cursor, zoom.node);
	if (*tui->filter.text && strcmp(sought, tui->filter.text) != 0 &&
	    (match = heaviest_match(zoom.node, tui->filter.text)))
		place_set(&cursor, match);
	g_strlcpy(sought, tui->filter.text, sizeof(sought));
}

static int column_of(u64 ns, int width)
{
	double offset = (double)ns - zoom.node->start_ns;

	return lround(CLAMP(offset / MAX(zoom.node->total_ns, 1), 0, 1) * width);
}

static void draw_block(const struct pen *box, const struct flame_node *node)
{
	int width = box->right - box->left;
	int left = column_of(node->start_ns, width);
	int length = column_of(node->start_ns + node->total_ns, width) - left;
	enum style style = node->idle ? STYLE_IDLE_BLOCK : STYLE_BLOCK + node->class;
	struct pen pen = *box;

	if (node == cursor.node)
		style = STYLE_PICKED_BLOCK;
	else if (*sought && filter_matches(sought, node->name))
		style = STYLE_BADGE;
	length = MAX(length, 1);
	pen.x += MIN(left, width - length);
	pen.y += (int)(node->depth - base->depth) - first_row;
	pen_put(&pen, style, "▏");
	pen_field(&pen, style, length - 1, FIT_LEFT, length > 2 ? node->name : "");
}

static void draw_subtree(const struct pen *pen, const struct flame_node *node)
{
	int width = pen->right - pen->left, row = (int)(node->depth - base->depth) - first_row;

	if (row >= pen_height(pen) ||
	    column_of(node->start_ns, width) == column_of(node->start_ns + node->total_ns, width))
		return;
	if (row >= 0)
		draw_block(pen, node);
	for (u32 i = 0; i < node->child_count; i++)
		draw_subtree(pen, &node->children[i]);
}

static void draw_caption(const struct tui *tui, struct pen *pen)
{
	const struct flame_node *node = cursor.node;
	int chosen = study_measure(&tui->study);
	u64 whole_ns =
		chosen == MEASURE_ASYNCHRONOUS ? tui->analysis->window_ns : flame->root.total_ns;

	pen_print(pen, STYLE_FAINT, "── %s time%s ",
		  chosen == MEASURE_ASYNCHRONOUS ? "asynchronous" : flame_weight_name(chosen),
		  base && zoom.node != base ? ", zoomed" : "");
	pen_repeat(pen, STYLE_FAINT, "─", pen_room(pen));
	pen_newline(pen);
	if (!base)
		return;
	pen_print(pen, STYLE_STRONG, " %s%s", node->estimated_ns ? "~" : "",
		  text_duration(node->total_ns).text);
	pen_print(pen, STYLE_PLAIN, "  %s of %s  ",
		  text_percent((double)node->total_ns / MAX(whole_ns, 1)).text,
		  chosen == MEASURE_ASYNCHRONOUS ? "the window" : flame->root.name);
	pen_put(pen, STYLE_STRONG, node->name);
	if (node->frame && node->frame->module && node->frame->function)
		pen_print(pen, STYLE_FAINT, "  %s", text_basename(node->frame->module));
}

static void draw(struct tui *tui, struct pen *pen)
{
	struct pen caption = pen_take_bottom(pen, 2);
	int row, rows;

	if (!flame)
		return;
	draw_caption(tui, &caption);
	if (!base) {
		pen_put(pen, STYLE_FAINT,
			" There is no such time; m measures another, i shows idle.");
		return;
	}
	page = pen_height(pen);
	row = cursor.node->depth - base->depth;
	rows = zoom.node->depth - base->depth + zoom.node->height;
	/* Two rows below the cursor stay in sight. */
	first_row = MIN(MAX(first_row, row + 3 - page), row);
	first_row = MAX(MIN(first_row, rows - page), 0);
	for (const struct flame_node *above = zoom.node; above != base;)
		draw_block(pen, above = above->parent);
	draw_subtree(pen, zoom.node);
	draw_block(pen, cursor.node);
}

static const struct flame_node *heaviest_child(const struct flame_node *node)
{
	const struct flame_node *best = node;

	for (u32 i = 0; i < node->child_count; i++)
		if (!i || node->children[i].total_ns > best->total_ns)
			best = &node->children[i];
	return best;
}

/* The first node at `depth` under this one, coming from the left (step 1) or the right (-1). */
static const struct flame_node *first_at(const struct flame_node *node, u32 depth, int step)
{
	const struct flame_node *child;

	if (node->depth + node->height <= depth)
		return NULL;
	if (node->depth == depth)
		return node;
	child = node->children + (step > 0 ? 0 : node->child_count - 1);
	while (child->depth + child->height <= depth)
		child += step;
	return first_at(child, depth, step);
}

static const struct flame_node *beside(const struct flame_node *start, int step)
{
	for (const struct flame_node *node = start; node != zoom.node; node = node->parent) {
		const struct flame_node *siblings = node->parent->children, *found;

		for (s64 i = node - siblings + step; i >= 0 && i < node->parent->child_count;
		     i += step)
			if ((found = first_at(&siblings[i], start->depth, step)))
				return found;
	}
	return start;
}

static bool move_vertically(int key)
{
	const struct flame_node *node = cursor.node;
	int depth = key_move(key, node->depth, node->depth + node->height, page);

	if (depth < 0)
		return false;
	while ((int)node->depth > depth && node != base)
		node = node->parent;
	while ((int)node->depth < depth && node->child_count)
		node = heaviest_child(node);
	place_set(&cursor, node);
	if (node->depth < zoom.node->depth)
		place_set(&zoom, node);
	return true;
}

static bool key(struct tui *tui, int key)
{
	if (!flame)
		return false;
	if (key == 'm') {
		tui->measure = (study_measure(&tui->study) + 1) % (MEASURE_ASYNCHRONOUS + 1);
		if (tui->measure == MEASURE_ASYNCHRONOUS && !flame->asynchronous.child_count)
			tui->measure = WEIGHT_OFF_CPU;
		tui->loaded = NULL;
		return true;
	}
	if (!base)
		return false;
	if (key == KEY_LEFT || key == 'h' || key == KEY_RIGHT || key == 'l')
		place_set(&cursor, beside(cursor.node, key == KEY_LEFT || key == 'h' ? -1 : 1));
	else if (key == '\n' && cursor.node->kind == FLAME_CAUSE)
		detail_open(tui, cursor.node->heaviest->finding);
	else if (key == '\n')
		place_set(&zoom, cursor.node);
	else if ((key == KEY_ESCAPE || key == KEY_BACKSPACE) && zoom.node != base)
		place_set(&zoom, base);
	else
		return move_vertically(key);
	return true;
}

const struct view flame_view = {
	.name = "Flame",
	.hints = "←↑↓→ walk|Enter zoom|Esc out|/ find|f fold|m measure|i idle|w window|p pause",
	.tall = true,
	.filters = true,
	.load = load,
	.draw = draw,
	.key = key,
};
