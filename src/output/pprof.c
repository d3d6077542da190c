/*
 * A gzipped pprof profile. Protocol buffers merge when they are joined, so each sample, location
 * and string is packed as a profile of its own at the moment that it is first needed.
 */
#include <math.h>
#include <zlib.h>

#include "analysis/flame.h"
#include "analysis/phrases.h"
#include "common/text.h"
#include "output/formats.h"
#include "pprof.pb-c.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

enum measure {
	MEASURE_WAITS,
	MEASURE_OFF_CPU,
	MEASURE_ON_CPU,
	MEASURE_WALL,
	MEASURE_ASYNCHRONOUS,
	MEASURE_COUNT
};

static const struct {
	const char *name, *unit;
} measures[MEASURE_COUNT] = {
	[MEASURE_WAITS] = { "waits", "count" },
	[MEASURE_OFF_CPU] = { "off_cpu", "nanoseconds" },
	[MEASURE_ON_CPU] = { "on_cpu", "nanoseconds" },
	[MEASURE_WALL] = { "wall", "nanoseconds" },
	[MEASURE_ASYNCHRONOUS] = { "asynchronous", "nanoseconds" },
};

static const enum measure measure_of_weight[WEIGHT_COUNT] = {
	[WEIGHT_OFF_CPU] = MEASURE_OFF_CPU,
	[WEIGHT_ON_CPU] = MEASURE_ON_CPU,
	[WEIGHT_WALL] = MEASURE_WALL,
};

struct encoder {
	GByteArray *bytes;
	const char *target; /* the module of frames that have none */
	GHashTable *texts, *modules, *functions, *locations; /* each gives ids from 1 */
};

#define PART(...) \
	(&(Pprof__Profile){ PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor), __VA_ARGS__ })

static void append(struct encoder *encoder, const Pprof__Profile *part)
{
	guint end = encoder->bytes->len;

	g_byte_array_set_size(encoder->bytes, end + pprof__profile__get_packed_size(part));
	pprof__profile__pack(part, encoder->bytes->data + end);
}

/* Finds or assigns the id of `key`, and returns whether it is new. */
static bool identify(GHashTable *ids, gconstpointer key, u64 *id)
{
	*id = GPOINTER_TO_SIZE(g_hash_table_lookup(ids, key));
	if (*id)
		return false;
	*id = g_hash_table_size(ids) + 1;
	return g_hash_table_insert(ids, (gpointer)key, GSIZE_TO_POINTER(*id));
}

/* Strings are told apart by address, so `raw` must outlive the encoder. */
static s64 text_id(struct encoder *encoder, const char *raw)
{
	u64 id = 0;

	if (raw && *raw && identify(encoder->texts, raw, &id)) {
		g_autofree char *printable = text_printable(raw);

		append(encoder, PART(.n_texts = 1, .texts = &printable));
	}
	return id;
}

static u64 module_id(struct encoder *encoder, const char *path)
{
	Pprof__Module module = PPROF__MODULE__INIT, *list = &module;

	if (identify(encoder->modules, path, &module.id)) {
		module.path_text = text_id(encoder, path);
		module.functions_known = module.files_known = true;
		module.lines_known = module.inlining_known = true;
		append(encoder, PART(.n_modules = 1, .modules = &list));
	}
	return module.id;
}

static u64 function_id(struct encoder *encoder, const struct frame *frame)
{
	const struct frame *key =
		frame_intern(&(struct frame){ .function = frame_name(frame), .file = frame->file });
	Pprof__Function function = PPROF__FUNCTION__INIT, *list = &function;

	if (identify(encoder->functions, key, &function.id)) {
		function.name_text = text_id(encoder, key->function);
		function.file_text = text_id(encoder, key->file);
		append(encoder, PART(.n_functions = 1, .functions = &list));
	}
	return function.id;
}

static u64 location_id(struct encoder *encoder, const struct frame *frame)
{
	Pprof__Location location = PPROF__LOCATION__INIT, *list = &location;
	Pprof__Line line = PPROF__LINE__INIT;

	if (identify(encoder->locations, frame, &location.id)) {
		line.function_id = function_id(encoder, frame);
		line.number = frame->line;
		location.module_id = module_id(encoder, frame->module ?: encoder->target);
		location.line = &line;
		append(encoder, PART(.n_locations = 1, .locations = &list));
	}
	return location.id;
}

/* Stacks all end in the scheduler. This frame below it makes `-top` rank causes and their lines. */
static const struct frame *cause_frame(const struct portion *portion)
{
	const struct frame *site = portion->cause->site;
	g_autoptr(GString) name = g_string_new(portion->idle_reason ? "[idle] " : "");

	g_string_append(name, flame_cause_name(portion->cause));
	if (site)
		g_string_append_printf(name, " at %s", site_label(site));
	if (portion->estimated_ns)
		g_string_append(name, " (estimated)");
	return frame_intern(&(struct frame){ .function = name->str,
					     .file = site ? site->file : NULL,
					     .line = site ? site->line : 0 });
}

static void measure_portion(const struct portion *portion, s64 *values)
{
	if (portion->cause->asynchronous) {
		values[MEASURE_ASYNCHRONOUS] = portion->total_ns;
	} else if (portion->cause->class == CLASS_ON_CPU) {
		values[MEASURE_WALL] = values[MEASURE_ON_CPU] = portion->total_ns;
	} else {
		values[MEASURE_WALL] = values[MEASURE_OFF_CPU] = portion->total_ns;
		values[MEASURE_WAITS] = llround(portion->count);
	}
}

static void append_sample(struct encoder *encoder, const struct portion *portion)
{
	const struct thread_info *thread = portion->thread->info;
	const struct cause *cause = portion->cause;
	const char *const pairs[][2] = {
		{ "class", class_name(cause->class) },
		{ "resource", cause->resource },
		{ "process", thread->process->name },
		{ "thread", thread->name },
		{ "pid", text_interned("%d", thread->process->pid) },
		{ "tid", text_interned("%d", thread->tid) },
		{ "idle", portion->idle_reason },
		{ "estimated", portion->estimated_ns ? "true" : NULL },
		{ "asynchronous", cause->asynchronous ? "true" : NULL },
	};
	Pprof__Label labels[G_N_ELEMENTS(pairs)], *label_list[G_N_ELEMENTS(pairs)];
	Pprof__Sample sample = PPROF__SAMPLE__INIT, *list = &sample;
	u32 depth = cause->stack ? cause->stack->depth : 0;
	g_autofree u64 *locations = g_new(u64, depth + 1);
	s64 values[MEASURE_COUNT] = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
		pprof__label__init(&labels[i]);
		labels[i].value_text = text_id(encoder, pairs[i][1]);
		if (!labels[i].value_text)
			continue;
		labels[i].key_text = text_id(encoder, pairs[i][0]);
		label_list[sample.n_labels++] = &labels[i];
	}
	locations[0] = location_id(encoder, cause_frame(portion));
	for (u32 i = 0; i < depth; i++)
		locations[i + 1] = location_id(encoder, cause->stack->frames[i]);
	measure_portion(portion, values);
	sample.labels = label_list;
	sample.location_ids = locations;
	sample.n_location_ids = depth + 1;
	sample.values = values;
	sample.n_values = MEASURE_COUNT;
	append(encoder, PART(.n_samples = 1, .samples = &list));
}

static void append_comment(struct encoder *encoder, const char *text)
{
	s64 id = text_id(encoder, text);

	append(encoder, PART(.n_comment_texts = 1, .comment_texts = &id));
}

static void append_heading(struct encoder *encoder, const struct analysis *analysis,
			   enum measure chosen)
{
	Pprof__Measure each[MEASURE_COUNT], *list[MEASURE_COUNT];
	char *empty = "";

	append(encoder, PART(.n_texts = 1, .texts = &empty));
	for (int i = 0; i < MEASURE_COUNT; i++) {
		pprof__measure__init(list[i] = &each[i]);
		each[i].name_text = text_id(encoder, measures[i].name);
		each[i].unit_text = text_id(encoder, measures[i].unit);
	}
	append(encoder,
	       PART(.n_measures = MEASURE_COUNT, .measures = list,
		    .default_measure_text = each[chosen].name_text,
		    .period_measure = &each[MEASURE_WALL], .period = 1,
		    .started_at_ns = analysis->profile->started_at * NS_PER_US + analysis->start_ns,
		    .window_ns = analysis->window_ns));
	/* Readers take the first module for the program's name. */
	module_id(encoder, encoder->target);
	append_comment(encoder, analysis->verdict_text);
	for_each_pointer(const char, notice, analysis->notices)
		append_comment(encoder, notice);
	for_each_pointer(struct portion, portion, analysis->portions) {
		if (portion->cause->asynchronous) {
			append_comment(encoder, "Asynchronous waits held no thread: see them with "
						"-sample_index=asynchronous.");
			break;
		}
	}
}

static void write_gzipped(FILE *out, const GByteArray *bytes)
{
	z_stream stream = { .next_in = bytes->data, .avail_in = bytes->len };
	u8 chunk[1 << 16];
	int status;

	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
	do {
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = deflate(&stream, Z_FINISH);
		fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
	} while (status == Z_OK);
	deflateEnd(&stream);
}

void pprof_write(FILE *out, const struct analysis *analysis, const struct output_options *options)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autoptr(GHashTable) texts = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) locations = g_hash_table_new(NULL, NULL);
	struct encoder encoder = { bytes,    analysis->profile->target, texts, modules, functions,
				   locations };

	append_heading(&encoder, analysis, measure_of_weight[options->weight]);
	for_each_pointer(struct portion, portion, analysis->portions)
		if (portion->total_ns)
			append_sample(&encoder, portion);
	write_gzipped(out, bytes);
}
