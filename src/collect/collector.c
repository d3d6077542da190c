/* Keeps the profile's processes, threads and exact totals. */
#include "collect/collector.h"

#include <string.h>

#include "collect/history.h"
#include "collect/upstreams.h"

G_STATIC_ASSERT(TURN_LENGTHS == TURN_BUCKETS);

#define WORD_BITS 64
#define MOST_CPUS (AFFINITY_WORDS * WORD_BITS)

static void take_thread_entry(struct collector *collector, struct track *track,
			      const struct process *process, pid_t tid)
{
	track->info = entries_take_thread(&collector->entries, tid, process->data);
	track->info->name = process->name;
	track->info->affinity = track->info->affinity ?: intern("");
	memset(track->affinity, 0, sizeof(track->affinity));
}

/* A fork has taken an entry of its parent's name. After its exec it moves to one of its own. */
static void move_entries(struct collector *collector, struct process *process, struct track *track)
{
	struct entries *entries = &collector->entries;
	struct process_info *old = process->data;
	struct thread_info *from = track->info;
	const GArray *tallies = collector->profile->tallies;

	from->lives--;
	entries_leave_thread(entries, from);
	entries_leave_process(entries, old);
	process->data = entries_take_process(entries, process->pid, old->parent, process->name);
	take_thread_entry(collector, track, process, from->tid);
	if (track->born_in != collector->profile->slices->len)
		return;
	for (guint i = track->first_tally; i < tallies->len; i++)
		if (g_array_index(tallies, struct tally, i).thread == from->index)
			g_array_index(tallies, struct tally, i).thread = track->info->index;
}

static void collect_process(void *context, struct process *process, const struct process *parent)
{
	struct collector *collector = context;
	struct profile *profile = collector->profile;
	struct process_info *info = process->data;
	struct track *unread = g_hash_table_lookup(collector->unread_forks, process);

	if (!info)
		process->data = entries_take_process(&collector->entries, process->pid,
						     parent ? parent->data : NULL, process->name);
	else if (unread && info->name != process->name && process->live_threads == 1)
		move_entries(collector, process, unread);
	info = process->data;
	info->name = process->name;
	info->command = process->command;
	info->runtime = intern(process->runtime);
	info->service = process->service;
	info->changed = profile->slices->len;
}

static void *loop_identity(const struct thread *thread)
{
	return GSIZE_TO_POINTER(
		hash_mix(hash_mix(0, (uintptr_t)thread->process), thread->loop_key));
}

static void note_loop(struct collector *collector, const struct thread *thread,
		      struct thread_info *info)
{
	struct thread_info *other = g_hash_table_lookup(collector->loops, loop_identity(thread));

	info->loop = other ? LOOP_SHARED : LOOP_OWN;
	info->changed = collector->profile->slices->len;
	if (other) {
		other->loop = LOOP_SHARED;
		other->changed = info->changed;
	} else {
		g_hash_table_insert(collector->loops, loop_identity(thread), info);
	}
}

struct track *track_of(struct collector *collector, struct thread *thread)
{
	struct track *track = thread->data;

	if (!track) {
		track = thread->data = g_new0(struct track, 1);
		track->history = g_array_new(FALSE, FALSE, sizeof(struct episode));
		track->born_in = collector->profile->slices->len;
		track->first_tally = collector->profile->tallies->len;
		take_thread_entry(collector, track, thread->process, thread->tid);
	}
	if (thread->loop_key && !track->info->loop)
		note_loop(collector, thread, track->info);
	return track;
}

static void forget(void *context, struct thread *thread)
{
	struct track *track = thread->data;

	g_hash_table_remove(((struct collector *)context)->unread_forks, thread->process);

	if (track)
		g_array_unref(track->history);
	g_free(track);
}

const struct cause *collector_cause(struct collector *collector, const struct thread *thread,
				    const struct cause *cause)
{
	const struct frame *site;
	u32 first;
	char **lines;

	cause = cause_intern(cause);
	site = cause->site;
	if (!site || !site->file || !site->line ||
	    !g_hash_table_add(collector->seen_sites, (void *)site))
		return cause;
	first = site->line - MIN(site->line - 1, SOURCE_CONTEXT_LINES);
	lines = space_source_lines(thread->process->space, site->file, first,
				   site->line + SOURCE_CONTEXT_LINES);
	if (lines && g_strv_length(lines) > site->line - first)
		profile_add_source(collector->profile, site, first, lines);
	else
		g_strfreev(lines);
	return cause;
}

static bool has_cpu(const u64 *mask, u32 cpu)
{
	return cpu < MOST_CPUS && mask[cpu / WORD_BITS] >> cpu % WORD_BITS & 1;
}

static void describe_affinity(struct thread_info *info, const u64 *mask)
{
	g_autoptr(GString) text = g_string_new(NULL);

	info->cpus_allowed = 0;
	for (u32 cpu = 0; cpu < MOST_CPUS; cpu++) {
		if (!has_cpu(mask, cpu))
			continue;
		info->cpus_allowed++;
		if (!cpu || !has_cpu(mask, cpu - 1))
			g_string_append_printf(text, "%s%u", text->len ? "," : "", cpu);
		else if (!has_cpu(mask, cpu + 1))
			g_string_append_printf(text, "-%u", cpu);
	}
	info->affinity = intern(text->str);
}

static void describe_thread(struct profile *profile, struct track *track,
			    const struct thread_record *record)
{
	struct thread_info *info = track->info;
	g_autofree char *name = g_strndup(record->name, NAME_BYTES);

	if (!strcmp(name, info->name) &&
	    !memcmp(track->affinity, record->affinity, sizeof(track->affinity)))
		return;
	memcpy(track->affinity, record->affinity, sizeof(track->affinity));
	describe_affinity(info, track->affinity);
	info->name = intern(name);
	info->changed = profile->slices->len;
}

static void add_usage(struct profile *profile, struct track *track,
		      const struct thread_record *record)
{
	const struct thread_totals *now = &record->totals;
	const struct totals *given = &track->given;
	struct usage usage = {
		profile->slices->len,
		track->info->index,
		{
			.wall_ns = (s64)(record->header.time - record->began) - given->wall_ns,
			.state_ns = { (s64)now->on_cpu_ns - given->state_ns[STATE_ON_CPU],
				      (s64)now->runqueue_ns - given->state_ns[STATE_RUNQUEUE],
				      (s64)now->blocked_ns - given->state_ns[STATE_BLOCKED] },
			.preempted_ns = (s64)now->preempted_ns - given->preempted_ns,
			.throttled_ns = (s64)now->throttled_ns - given->throttled_ns,
			.waits = (s64)now->waits - given->waits,
			.preemptions = (s64)now->preemptions - given->preemptions,
			.migrations = (s64)record->migrations - given->migrations,
		}
	};

	if (usage.totals.wall_ns <= 0)
		return;
	g_array_append_val(profile->usages, usage);
	totals_add(&track->given, &usage.totals);
	if (now->lost_ns > track->lost_ns)
		profile_add_tally(profile,
				  &(struct tally){ .thread = usage.thread,
						   .cause = cause_unknown(CLASS_OTHER, STACK_LOST),
						   .flags = TALLY_ESTIMATED,
						   .total_ns = now->lost_ns - track->lost_ns });
	track->lost_ns = now->lost_ns;
}

static void add_turns(struct profile *profile, struct track *track,
		      const struct thread_record *record)
{
	struct turns turns = { .slice = profile->slices->len, .thread = track->info->index };

	if (!track->info->loop || !memcmp(track->turns, record->turns, sizeof(track->turns)))
		return;
	for (int i = 0; i < TURN_LENGTHS; i++)
		turns.lengths[i] = record->turns[i] - track->turns[i];
	memcpy(track->turns, record->turns, sizeof(track->turns));
	g_array_append_val(profile->turns, turns);
}

static void note_exit(struct collector *collector, struct thread *thread, struct track *track)
{
	if (thread->exited_at)
		return;
	if (thread->loop_key)
		g_hash_table_remove(collector->loops, loop_identity(thread));
	entries_leave_thread(&collector->entries, track->info);
	if (thread->process->live_threads == 1)
		entries_leave_process(&collector->entries, thread->process->data);
}

static void collect_totals(void *context, struct thread *thread, const struct thread_record *record)
{
	struct collector *collector = context;
	struct track *track = track_of(collector, thread);

	describe_thread(collector->profile, track, record);
	add_usage(collector->profile, track, record);
	add_turns(collector->profile, track, record);
	continue_wait(collector, track, record);
	g_hash_table_remove(collector->unread_forks, thread->process);
	if (record->header.kind == RECORD_READING) {
		track->turn = record->turn;
		continue_stall(collector, track);
	} else if (record->header.kind != RECORD_FORK) {
		note_exit(collector, thread, track);
	} else if (thread->tid == thread->process->pid && entries_are_shared(&collector->entries)) {
		g_hash_table_insert(collector->unread_forks, thread->process, track);
	}
}

static void notice(void *context, const char *text)
{
	profile_add_notice(((struct collector *)context)->profile, text);
}

void collector_init(struct collector *collector, struct profile *profile)
{
	*collector = (struct collector){
		.sink = { collect_process, collect_totals, collect_wait, collect_sample,
			  collect_stall, forget, notice, collector, collect_upstreams,
			  collect_goroutines },
		.profile = profile,
		.seen_sites = g_hash_table_new(NULL, NULL),
		.routes = g_hash_table_new(NULL, NULL),
		.blocking = g_hash_table_new(NULL, NULL),
		.loops = g_hash_table_new(NULL, NULL),
		.unread_forks = g_hash_table_new(NULL, NULL),
	};
	entries_init(&collector->entries, profile);
}
