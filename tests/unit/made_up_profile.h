/* The profile of an imagined service, the same on every run, with every field of the model in use.
 */
#pragma once

#include <math.h>
#include <string.h>

#include "common/text.h"
#include "profile/profile.h"

struct made_up {
	struct profile *profile;
	GRand *random;
	GPtrArray *causes;
	u32 waits; /* a second, with two fifths as many samples */
};

static inline u32 made_up_below(struct made_up *made, u32 limit)
{
	return g_rand_int_range(made->random, 0, (gint32)limit);
}

static inline const struct stack *made_up_stack(u32 n)
{
	const struct frame *frames[30];
	u32 depth = n == 7 ? 0 : G_N_ELEMENTS(frames);

	for (u32 i = 0; i < depth; i++) {
		struct frame frame = { .module = "/usr/bin/shop", .offset = G_MAXUINT64 - i };

		if (i % 7)
			frame = (struct frame){
				.function = text_interned("step_%u\n\xff'", i),
				.file = "/srv/shop/orders.c",
				.line = 10 * i + (i < 6 ? n : 0),
				.kind = i % FRAME_KINDS,
				.role = (i + 1) % FRAME_ROLES,
				.inlined = i % 2,
				.approximate = i % 3,
			};
		frames[i] = frame_intern(&frame);
	}
	return stack_intern(frames, depth);
}

/* They come in threes: a sleep, a wait for a CPU, and computing. */
static inline void made_up_cause(struct made_up *made, u32 n)
{
	const struct cause *cause = cause_intern(&(struct cause){
		.class = n % 3 == 2 ? CLASS_ON_CPU
			 : n % 3    ? CLASS_RUNQUEUE
				    : n / 3 % CLASS_ON_CPU,
		.idleness = n % 9 ? IDLE_NEVER : n / 9 % IDLENESS_COUNT,
		.waker_kind = n % WAKER_KINDS,
		.in_turn = n % 3,
		.asynchronous = n == 12,
		.reason = n % 9 ? NULL : text_interned("waiting for work"),
		.call = n % 4 ? text_interned("read") : NULL,
		.action = text_interned("reading from"),
		.resource = text_interned("10.0.0.%u:5432", n),
		.group = text_interned("%s", n % 5 ? "database" : ""),
		.waker = n % 3 ? text_interned("\033[2Jworker") : NULL,
		.stack = made_up_stack(n),
		.meanwhile = n % 4 == 3 ? made->causes->pdata[n - 1] : NULL,
	});

	g_ptr_array_add(made->causes, (gpointer)cause);
}

static inline void made_up_thread(struct profile *profile, const struct process_info *process)
{
	struct thread_info *thread = profile_add_thread(profile);

	thread->tid = 100 + (pid_t)thread->index;
	thread->process = process;
	thread->name = text_interned("worker %u", thread->index);
	thread->affinity = thread->index % 2 ? text_interned("0-3,8") : NULL;
	thread->cpus_allowed = 5;
	thread->loop = (thread->index + 1) % 3;
}

static inline struct made_up made_up_new(u32 threads, u32 causes, u32 waits)
{
	struct made_up made = { profile_new(), g_rand_new_with_seed(1), g_ptr_array_new(), waits };
	struct profile *profile = made.profile;

	profile->target = text_interned("shop (100)");
	profile->host = text_interned("example");
	profile->kernel = text_interned("6.1.0");
	profile->started_at = 1700000000123456;
	profile->cpus = 16;
	profile->stall_ns = 10 * NS_PER_MS;
	profile->whole_machine = profile->complete = true;
	for (int i = 0; i < 2; i++) {
		struct process_info *process = profile_add_process(profile);

		process->pid = 100 + i;
		process->parent = i ? profile->processes->pdata[0] : NULL;
		process->name = text_interned("shop");
		process->command = text_interned("shop --port %d", i);
		process->service = i ? text_interned("shop.service") : NULL;
		process->runtime = i ? text_interned("python") : NULL;
	}
	for (u32 i = 0; i < threads; i++)
		made_up_thread(profile, profile->processes->pdata[i == 2]);
	for (u32 i = 0; i < causes; i++)
		made_up_cause(&made, i);
	return made;
}

static inline void made_up_tally(struct made_up *made, struct tally tally, u64 length)
{
	tally.max_ns = length;
	tally.bucket = bucket_of(length);
	tally.total_ns = (u64)((double)length * tally.count);
	profile_add_tally(made->profile, &tally);
}

/* Each sleeps for 8 us to 8 ms, then queues. Threads and causes are equally likely: little merges.
 */
static inline void made_up_wait(struct made_up *made)
{
	const double threshold_ns = 1 << 21;
	u64 blocked_ns = (u64)exp2(g_rand_double_range(made->random, 13, 23));
	u64 queued_ns = (u64)exp2(g_rand_double_range(made->random, 11, 15));
	u32 cause = made_up_below(made, made->causes->len / 3) * 3;
	struct tally tally = {
		.thread = made_up_below(made, made->profile->threads->len),
		.cause = made->causes->pdata[cause],
		.count = MAX(threshold_ns / (double)(blocked_ns + queued_ns), 1),
	};

	tally.flags = tally.count > 1 ? TALLY_ESTIMATED : 0;
	if (!made_up_below(made, 100)) {
		tally.flags |= made_up_below(made, 2) ? TALLY_CLIPPED : TALLY_UNFINISHED;
		tally.stalls = 1;
		tally.stalled_ns = blocked_ns;
	}
	made_up_tally(made, tally, blocked_ns);
	tally.cause = made->causes->pdata[cause + 1];
	made_up_tally(made, tally, queued_ns);
}

static inline void made_up_sample(struct made_up *made)
{
	struct tally tally = { .flags = TALLY_ESTIMATED, .count = 1, .total_ns = NS_PER_S / 99 };

	tally.thread = made_up_below(made, made->profile->threads->len);
	tally.cause = made->causes->pdata[made_up_below(made, made->causes->len / 3) * 3 + 2];
	profile_add_tally(made->profile, &tally);
}

static inline void made_up_loop(struct made_up *made, u32 slice)
{
	struct turns turns = { .slice = slice, .stalls = 1, .stalled_ns = 12345678 };
	struct stall stall;

	for (u32 i = 0; i < TURN_LENGTHS; i++)
		turns.lengths[i] = made_up_below(made, 1000);
	g_array_append_val(made->profile->turns, turns);
	memset(&stall, 0, sizeof(stall));
	stall.slice = slice;
	stall.start_ns = slice * NS_PER_S + made_up_below(made, NS_PER_S / 2);
	for (int i = 0; i < STATE_COUNT; i++)
		stall.duration_ns += stall.state_ns[i] = made_up_below(made, 10 * NS_PER_MS);
	stall.ready = made_up_below(made, 9);
	stall.unfinished = slice % 5 == 4;
	stall.cause = made->causes->pdata[1];
	g_array_append_val(made->profile->stalls, stall);
}

/* What is learnt late: a new name, who waited for a child, a source line and a notice. */
static inline void made_up_news(struct made_up *made, u32 slice)
{
	struct profile *profile = made->profile;
	struct process_info *child = profile->processes->pdata[1];
	struct thread_info *thread = profile->threads->pdata[1];
	const struct cause *cause = made->causes->pdata[slice];

	thread->name = text_interned("renamed in %u", slice);
	child->awaited_ns += NS_PER_MS;
	child->awaited_by = made->causes->pdata[3 * CLASS_CHILD];
	child->awaiter = thread;
	child->changed = thread->changed = slice;
	profile_add_source(profile, cause->site, cause->site->line - 1,
			   g_strsplit("|\tread(fd, \"\xff\");|", "|", 0));
	profile_add_notice(profile, text_interned("Notice %u.", slice));
}

static inline void made_up_second(struct made_up *made)
{
	struct profile *profile = made->profile;
	u32 slice = profile->slices->len;
	u64 end_ns = (slice + 1) * NS_PER_S + made_up_below(made, NS_PER_MS);

	for (u32 i = 0; i < made->waits * 7 / 5; i++)
		(made_up_below(made, 7) < 5 ? made_up_wait : made_up_sample)(made);
	/* What takes back a wait that was shown as open. */
	profile_add_tally(profile, &(struct tally){ .cause = made->causes->pdata[0],
						    .bucket = 1,
						    .flags = TALLY_UNFINISHED,
						    .count = -1 });
	for (u32 i = 0; i < profile->threads->len; i++) {
		struct usage usage = { .slice = slice, .thread = i };
		struct totals *totals = &usage.totals;
		s64 *state_ns = totals->state_ns;

		totals->wall_ns = (s64)(end_ns - profile_slice_start(profile, slice));
		state_ns[STATE_ON_CPU] = made_up_below(made, NS_PER_S / 5);
		state_ns[STATE_RUNQUEUE] = made_up_below(made, NS_PER_S / 50);
		state_ns[STATE_BLOCKED] = totals->wall_ns - state_ns[0] - state_ns[1];
		totals->preempted_ns = made_up_below(made, state_ns[STATE_RUNQUEUE] + 1);
		totals->throttled_ns = i == 1 ? (s64)(slice % 2 ? -5 : 7) : 0;
		totals->waits = made_up_below(made, 3000);
		totals->preemptions = made_up_below(made, 50);
		totals->migrations = made_up_below(made, 50);
		g_array_append_val(profile->usages, usage);
	}
	made_up_loop(made, slice);
	if (slice < 5)
		made_up_news(made, slice);
	profile_seal(profile, end_ns, &(struct quality){ slice, slice / 2, 1 << 21, end_ns / 90 });
}

static inline void made_up_free(struct made_up *made)
{
	profile_free(made->profile);
	g_rand_free(made->random);
	g_ptr_array_unref(made->causes);
}
