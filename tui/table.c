#include "tui/table.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"

struct row {
	gconstpointer item;
	int depth;
};

struct entry {
	gconstpointer item;
	struct cell key;
	bool matches;
};

static bool is_text(const struct column *column)
{
	return column->kind == COLUMN_TEXT || column->kind == COLUMN_TAIL;
}

static bool is_shown(const struct column *column)
{
	return COLS >= column->screen_width;
}

static const struct row *row_at(const struct table *table, int index)
{
	return &g_array_index(table->rows, struct row, index);
}

static void fill_cells(const struct table *table, gconstpointer item, struct cell *cells)
{
	memset(cells, 0, TABLE_COLUMNS * sizeof(*cells));
	table->kind->fill(item, cells);
}

static bool cells_match(const struct table *table, const struct cell *cells, const char *filter)
{
	for (const struct column *column = table->kind->columns; column->title; column++, cells++) {
		char id[24];

		if (column->kind == COLUMN_ID && g_ascii_isdigit(*filter)) {
			snprintf(id, sizeof(id), "%.0f", cells->value);
			if (g_str_has_prefix(id, filter))
				return true;
		}
		if (filter_matches(filter, cells->text))
			return true;
	}
	return false;
}

static struct entry appraise(const struct table *table, gconstpointer item, const char *filter)
{
	struct entry entry = { .item = item, .matches = !*filter };
	struct cell cells[TABLE_COLUMNS];

	if (!*filter && !table->sort)
		return entry;
	fill_cells(table, item, cells);
	if (table->sort)
		entry.key = cells[table->sort - table->kind->columns];
	if (*filter)
		entry.matches = cells_match(table, cells, filter) ||
				(table->kind->matches && table->kind->matches(item, filter));
	return entry;
}

/* Text and identifiers ascend; measures descend. */
static int compare_entries(gconstpointer left, gconstpointer right, gpointer data)
{
	const struct cell *a = &((const struct entry *)left)->key;
	const struct cell *b = &((const struct entry *)right)->key;
	const struct column *column = data;
	double x = isnan(a->value) ? -1 : a->value, y = isnan(b->value) ? -1 : b->value;

	if (is_text(column))
		return g_strcmp0(a->text, b->text);
	return column->kind == COLUMN_ID ? (x > y) - (x < y) : (x < y) - (x > y);
}

/* A row that matches brings all its children, and one child that matches brings its parent. */
static void add_rows(struct table *table, const GPtrArray *items, guint count, const char *filter,
		     int depth)
{
	g_autoptr(GArray) entries = g_array_sized_new(FALSE, FALSE, sizeof(struct entry), count);

	for (guint i = 0; i < count; i++) {
		struct entry entry = appraise(table, items->pdata[i], filter);

		g_array_append_val(entries, entry);
	}
	if (table->sort)
		g_array_sort_with_data(entries, compare_entries, (gpointer)table->sort);
	for_each_item(struct entry, entry, entries) {
		guint shown = 0;
		const GPtrArray *children =
			table->kind->children ? table->kind->children(entry->item, &shown) : NULL;
		struct row row = { entry->item, depth };
		guint before = table->rows->len;

		g_array_append_val(table->rows, row);
		if (children && shown)
			add_rows(table, children, shown, entry->matches ? "" : filter, depth + 1);
		if (!entry->matches && table->rows->len == before + 1)
			g_array_set_size(table->rows, before);
	}
}

void table_load(struct table *table, const GPtrArray *items, const char *filter)
{
	if (!table->rows)
		table->rows = g_array_new(FALSE, FALSE, sizeof(struct row));
	g_array_set_size(table->rows, 0);
	add_rows(table, items, items->len, filter, 0);
	table->cursor = MAX(MIN(table->cursor, (int)table->rows->len - 1), 0);
	for (guint i = 0; table->following && i < table->rows->len; i++) {
		if (table->kind->identify(row_at(table, i)->item) == table->followed) {
			table->cursor = i;
			break;
		}
	}
}

static struct figure figure_of(enum column_kind kind, double value)
{
	struct figure figure = { "-" };

	if (isnan(value))
		return figure;
	if (kind == COLUMN_PERCENT)
		return text_percent(value);
	if (kind == COLUMN_DURATION)
		return text_duration(value);
	if (kind == COLUMN_ID)
		snprintf(figure.text, sizeof(figure.text), "%.0f", value);
	else if (kind == COLUMN_MOMENT)
		snprintf(figure.text, sizeof(figure.text), "%.16s.%u", text_moment(value).text,
			 (u32)((u64)value / (100 * NS_PER_MS) % 10));
	else if (kind == COLUMN_RATE && value > 0 && value < 9.95)
		snprintf(figure.text, sizeof(figure.text), value < 0.05 ? "<0.1" : "%.1f", value);
	else if (kind == COLUMN_RATE && value >= 999.5)
		snprintf(figure.text, sizeof(figure.text), value < 9950 ? "%.1fk" : "%.0fk",
			 value / 1000);
	else
		return text_count(value);
	return figure;
}

static char *cell_text(const struct table *table, const struct row *row, const struct cell *cells,
		       int index)
{
	const struct column *column = &table->kind->columns[index];
	const struct cell *cell = &cells[index];
	int depth = index == table->kind->tree_column ? row->depth : 0;
	struct figure figure = figure_of(column->kind, is_text(column) ? NAN : cell->value);

	return g_strdup_printf("%*s%s%s%s%s", MAX(depth - 1, 0), "", depth ? "└ " : "",
			       cell->before ?: "", is_text(column) ? cell->text ?: "" : figure.text,
			       cell->after ?: "");
}

/* Text columns grow together, each until the visible rows fit in it or the room is used up. */
static void choose_widths(const struct table *table, int last, int room, int gap, int *widths)
{
	const struct column *columns = table->kind->columns;
	int wanted[TABLE_COLUMNS] = { 0 };
	bool grew = true;

	for (int i = 0; columns[i].title; i++) {
		widths[i] = columns[i].width ?: pen_measure(columns[i].title) + 1;
		if (is_shown(&columns[i]))
			room -= widths[i] + gap;
	}
	for (int at = table->first; at < last; at++) {
		struct cell cells[TABLE_COLUMNS];

		fill_cells(table, row_at(table, at)->item, cells);
		for (int i = 0; columns[i].title; i++) {
			g_autofree char *text = NULL;

			if (columns[i].width || !is_shown(&columns[i]))
				continue;
			text = cell_text(table, row_at(table, at), cells, i);
			wanted[i] = MAX(wanted[i], pen_measure(text));
		}
	}
	for (int level = 1; room > 0 && grew; level++) {
		grew = false;
		for (int i = 0; columns[i].title && room > 0; i++) {
			grew |= widths[i] < wanted[i];
			if (widths[i] < MIN(wanted[i], level)) {
				widths[i]++;
				room--;
			}
		}
	}
}

static enum fit fit_of(const struct column *column)
{
	if (!is_text(column))
		return FIT_RIGHT;
	return column->kind == COLUMN_TAIL ? FIT_TAIL : FIT_LEFT;
}

/* `row` is NULL for the titles. */
static void draw_row(const struct table *table, struct pen *pen, const struct row *row, int gap,
		     const int *widths)
{
	const struct column *columns = table->kind->columns;
	struct cell cells[TABLE_COLUMNS] = { 0 };

	if (row)
		fill_cells(table, row->item, cells);
	for (int i = 0; columns[i].title; i++) {
		bool sorts = !row && table->sort == &columns[i];
		g_autofree char *text = NULL;
		struct pen field;

		if (!is_shown(&columns[i]))
			continue;
		text = row ? cell_text(table, row, cells, i) : g_strdup(columns[i].title);
		pen_repeat(pen, STYLE_PLAIN, " ", i ? gap : 1);
		field = *pen;
		if (sorts)
			field.forced = STYLE_CURSOR;
		pen_field(&field, cells[i].style, widths[i], fit_of(&columns[i]), text);
		pen->x = field.x;
	}
	pen_repeat(pen, STYLE_PLAIN, " ", pen_room(pen));
	pen_newline(pen);
}

void table_draw(struct table *table, struct pen *pen, const char *empty)
{
	int count = table->rows->len, gap = COLS >= 120 ? 2 : 1, widths[TABLE_COLUMNS], last;

	table->page = MAX(pen_height(pen) - 1, 1);
	table->first = CLAMP(table->first, table->cursor - table->page + 1, table->cursor);
	table->first = MAX(MIN(table->first, count - table->page), 0);
	last = MIN(table->first + table->page, count);
	choose_widths(table, last, pen_room(pen), gap, widths);

	pen->forced = STYLE_BAND;
	draw_row(table, pen, NULL, gap, widths);
	for (int at = table->first; at < last; at++) {
		pen->forced = at == table->cursor ? STYLE_CURSOR : STYLE_PLAIN;
		draw_row(table, pen, row_at(table, at), gap, widths);
	}
	pen->forced = STYLE_PLAIN;
	if (!count) {
		pen->x++;
		pen_wrap(pen, STYLE_FAINT, 3, empty);
	}
}

bool table_key(struct table *table, int key)
{
	int cursor = key_move(key, table->cursor, table->rows->len, table->page);

	if (cursor < 0)
		return false;
	table->cursor = cursor;
	table_choose(table);
	return true;
}

void table_next_sort(struct table *table)
{
	const struct column *next = table->sort ? table->sort + 1 : table->kind->columns;

	while (next->title && !is_shown(next))
		next++;
	table->sort = next->title ? next : NULL;
}

gconstpointer table_current(const struct table *table)
{
	return table->rows->len ? row_at(table, table->cursor)->item : NULL;
}

gconstpointer table_choose(struct table *table)
{
	gconstpointer item = table_current(table);

	table->following = item != NULL;
	if (item)
		table->followed = table->kind->identify(item);
	return item;
}
