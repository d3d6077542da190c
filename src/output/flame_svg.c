#include "output/flame_svg.h"

#include <inttypes.h>

#include "common/text.h"
#include "output/markup.h"

#define ROW 19 /* pixels */
#define CONTROLS_HEIGHT 66
#define CAPTION_HEIGHT 34
#define MOST_BOXES 15000 /* in one tree: a browser slows down beyond it */
/* As fractions of the width. web/flame.js applies the same two after a zoom. */
#define NARROWEST_SHOWN 0.0002
#define NARROWEST_LABELLED 0.015

/* The part of a tree that is drawn. */
struct drawing {
	const struct flame_node *root;
	u64 least_ns;
	u32 boxes, rows;
	bool pruned;
};

static void survey(struct drawing *drawing, const struct flame_node *node)
{
	if (node->total_ns < drawing->least_ns) {
		drawing->pruned = true;
		return;
	}
	drawing->boxes++;
	drawing->rows = MAX(drawing->rows, node->depth + 1);
	for (u32 i = 0; i < node->child_count && drawing->boxes <= MOST_BOXES; i++)
		survey(drawing, &node->children[i]);
}

/* Leaves out the narrowest boxes until the rest are few enough. */
static struct drawing plan(const struct flame_node *root)
{
	for (u64 least_ns = 1;; least_ns *= 2) {
		struct drawing drawing = { root, least_ns, 0, 0, false };

		survey(&drawing, root);
		if (drawing.boxes <= MOST_BOXES)
			return drawing;
	}
}

static u32 drawing_height(const struct drawing *drawing)
{
	return drawing->rows * ROW + (drawing->pruned ? ROW : 0);
}

u32 flame_svg_height(const struct flame *flame)
{
	struct drawing held = plan(&flame->root), asynchronous = plan(&flame->asynchronous);

	return CONTROLS_HEIGHT + drawing_height(&held) +
	       (asynchronous.rows ? CAPTION_HEIGHT + drawing_height(&asynchronous) : 0);
}

/* The classes in web/flame.css that choose a box's colour and how strong it is. */
static const char *box_style(const struct flame_node *node)
{
	if (node->kind == FLAME_CAUSE)
		return "cause";
	if (node->kind != FLAME_FRAME)
		return "group";
	return node->frame->role == ROLE_APPLICATION && node->frame->function ? "own" : "borrowed";
}

static void write_tooltip(FILE *out, const struct flame_node *node, const struct flame_node *root)
{
	const struct frame *frame = node->frame;

	fprintf(out, "<title>%s\n%s%s, %.2f%% of %s", escaped(node->name),
		estimate_mark(node->parent && node->estimated_ns),
		text_duration(node->total_ns).text,
		100 * fraction_of(node->total_ns, root->total_ns), root->name);
	if (node->parent && node->estimated_ns)
		fprintf(out, "\n%s of it estimated from samples",
			escaped_percent(fraction_of(node->estimated_ns, node->total_ns)));
	if (node->kind == FLAME_CAUSE && node->idle)
		fprintf(out, "\nidle: %s", escaped(node->heaviest->idle_reason));
	if (frame && (frame->file || frame->module))
		fprintf(out, "\n%s", escaped(frame->file ?: frame->module));
	fputs("</title>", out);
}

static void write_boxes(FILE *out, const struct drawing *drawing, const struct flame_node *node)
{
	double whole_ns = drawing->root->total_ns, width = node->total_ns / whole_ns;

	if (node->total_ns < drawing->least_ns)
		return;
	fprintf(out,
		"<svg class=\"box %s %s%s%s\" x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%u\" "
		"data-start=\"%" PRIu64 "\" data-ns=\"%" PRIu64 "\">",
		box_style(node), node->idle ? "idle" : class_name(node->class),
		width < NARROWEST_LABELLED ? " narrow" : "", width < NARROWEST_SHOWN ? " away" : "",
		100 * node->start_ns / whole_ns, node->depth * ROW, 100 * width, ROW,
		node->start_ns, node->total_ns);
	write_tooltip(out, node, drawing->root);
	fprintf(out, "<rect width=\"100%%\" height=\"%u\"/><text x=\"5\" y=\"13\">%s", ROW,
		escaped(node->name));
	if (node->kind == FLAME_ROOT || node->kind == FLAME_SECTION)
		fprintf(out, ": %s", text_duration(node->total_ns).text);
	if (node->kind == FLAME_CAUSE && node->estimated_ns)
		fputs(" (estimated)", out);
	fputs("</text></svg>\n", out);
	for (u32 i = 0; i < node->child_count; i++)
		write_boxes(out, drawing, &node->children[i]);
}

static void write_tree(FILE *out, const struct drawing *drawing, u32 top)
{
	fprintf(out, "<svg class=\"tree\" y=\"%u\" data-name=\"%s\">\n", top, drawing->root->name);
	write_boxes(out, drawing, drawing->root);
	if (drawing->pruned)
		fprintf(out,
			"<text class=\"remark\" y=\"%u\">Frames under %s are not drawn or "
			"searched; "
			"their time is in their callers.</text>\n",
			drawing->rows * ROW + 14, text_duration(drawing->least_ns).text);
	fputs("</svg>\n", out);
}

/* Marks the classes of the leaves; idle ones count as CLASS_COUNT. */
static void find_classes(const struct flame_node *node, bool *present)
{
	if (node->kind == FLAME_CAUSE)
		present[node->idle ? CLASS_COUNT : node->class] = true;
	for (u32 i = 0; i < node->child_count; i++)
		find_classes(&node->children[i], present);
}

static void write_controls(FILE *out, const struct flame *flame)
{
	bool present[CLASS_COUNT + 1] = { false };

	find_classes(&flame->root, present);
	find_classes(&flame->asynchronous, present);
	fputs("<foreignObject width=\"100%\" height=\"34\">"
	      "<div xmlns=\"http://www.w3.org/1999/xhtml\" class=\"controls\">"
	      "<input type=\"search\" placeholder=\"Search\" aria-label=\"Search frames\"/>"
	      "<button type=\"button\" disabled=\"\">Reset zoom</button>"
	      "<output></output></div></foreignObject>\n<text class=\"key\" y=\"54\">",
	      out);
	for (int each = 0; each <= CLASS_COUNT; each++)
		if (present[each])
			fprintf(out, "<tspan class=\"%s\">■</tspan> %s&#8195;",
				each == CLASS_COUNT ? "idle" : class_name(each),
				each == CLASS_COUNT ? "Idle" : class_title(each));
	fputs(flame->weighed_ns || flame->asynchronous.total_ns ? "</text>\n"
								: "No such time was seen.</text>\n",
	      out);
}

void flame_svg_write(FILE *out, const struct flame *flame, u32 top)
{
	struct drawing held = plan(&flame->root), asynchronous = plan(&flame->asynchronous);
	u32 below = CONTROLS_HEIGHT + drawing_height(&held) + CAPTION_HEIGHT;

	fprintf(out, "<svg class=\"flame\" y=\"%u\" width=\"100%%\" height=\"%u\">\n", top,
		flame_svg_height(flame));
	write_controls(out, flame);
	write_tree(out, &held, CONTROLS_HEIGHT);
	if (asynchronous.rows) {
		fprintf(out,
			"<text class=\"remark\" y=\"%u\">Asynchronous waits held no thread and can "
			"overlap, so they have a scale of their own.</text>\n",
			below - 8);
		write_tree(out, &asynchronous, below);
	}
	fputs("</svg>\n", out);
}
