/* Puts waits and samples into the profile, and long waits piece by piece. */
#include "collect/history.h"
#include "collect/upstreams.h"

/* A loop's history must cover a stall; another thread's, only the end of someone's wait. */
#define LOOP_EPISODES 256
#define OTHER_EPISODES 16

static void remember(struct track *track, const struct episode *episode)
{
	history_add(track->history, episode, track->info->loop ? LOOP_EPISODES : OTHER_EPISODES);
}

/* The process or thread that the wait was for, if it is known. */
static const struct party *counterpart(const struct wait *wait, const struct cause *cause)
{
	if (cause->class == CLASS_CHILD)
		return &wait->child;
	return wait->peer.thread && !wait->waker.thread ? &wait->peer : &wait->waker;
}

/* The child of the waiting process through which it descends to `party`, or NULL. */
static struct process_info *awaited_child(const struct wait *wait, const struct cause *cause)
{
	const struct party *party = counterpart(wait, cause);
	const struct process_info *child = party->process ? party->process->data : NULL;

	if (cause->class != CLASS_CHILD && cause->class != CLASS_PIPE)
		return NULL;
	while (child && child->parent != wait->thread->process->data)
		child = child->parent;
	return (struct process_info *)child;
}

static const struct cause *blocked_cause(struct collector *collector, struct track *track,
					 const struct wait *wait)
{
	const struct wait_record *record = wait->record;
	const struct party *party;
	struct cause cause;

	if (record->flags & WAIT_PREEMPTED)
		return NULL;
	if (!(record->flags & WAIT_BRIEF))
		classify_blocked(wait, &track->memory, &cause);
	/* What it waited for was settled when it was first seen; only its end is news. */
	if (track->open.sequence == record->sequence && track->open.causes[STATE_BLOCKED]) {
		cause = *track->open.causes[STATE_BLOCKED];
		classify_waker(wait, &cause);
	} else if (record->flags & WAIT_BRIEF) {
		return cause_unknown(CLASS_OTHER, STACK_LOST);
	}
	party = counterpart(wait, &cause);
	if (party->thread && party->thread != wait->thread && cause.idleness != IDLE_ALWAYS &&
	    cause.idleness != IDLE_RUNTIME) {
		cause.meanwhile =
			history_meanwhile(track_of(collector, party->thread)->history, &cause,
					  record->start, record->start + record->blocked_ns);
		/* A wait that is open, or that polls, has not been ended by the one to blame. */
		if (cause.meanwhile && cause.waker_kind != WAKER_TASK) {
			cause.waker_kind = WAKER_TASK;
			cause.waker = cause.resource;
		}
	}
	return collector_cause(collector, wait->thread, &cause);
}

static void credit_child(struct collector *collector, struct track *track,
			 const struct open_wait *wait, u64 ns)
{
	struct process_info *child = wait->awaited;

	if (!child)
		return;
	if (ns >= child->awaited_ns / 2) {
		child->awaited_by = wait->causes[STATE_BLOCKED];
		child->awaiter = track->info;
	}
	child->awaited_ns += ns;
	child->changed = collector->profile->slices->len;
}

/* Adds the part of a wait that is new, given its length in each state so far. */
static void add_pieces(struct collector *collector, struct track *track, struct open_wait *wait,
		       const u64 *so_far_ns, double scale, u16 flags)
{
	u64 end = wait->start;

	for (enum state state = STATE_BLOCKED; state > STATE_ON_CPU; state--) {
		u64 length = so_far_ns[state], fresh = length - MIN(length, wait->given_ns[state]);
		struct tally *piece = &wait->pieces[state];

		if (piece->cause && piece->slice == collector->profile->slices->len) {
			piece->count = -1;
			piece->total_ns = 0;
			profile_add_tally(collector->profile, piece);
		}
		piece->cause = NULL;
		if (!length || !wait->causes[state])
			continue;
		*piece = (struct tally){
			.slice = collector->profile->slices->len,
			.thread = track->info->index,
			.cause = wait->causes[state],
			.bucket = bucket_of(length),
			.flags = wait->flags | flags,
			.count = scale,
			.total_ns = (u64)((double)fresh * scale),
			.max_ns = length,
		};
		profile_add_tally(collector->profile, piece);
		wait->given_ns[state] += fresh;
		end += length;
		if (fresh)
			remember(track, &(struct episode){ end - fresh, end, piece->total_ns,
							   piece->cause });
		if (piece->cause->class == CLASS_NETWORK && !piece->cause->idleness)
			note_blocking(collector, track, piece->cause->group, piece->total_ns);
		if (state == STATE_BLOCKED)
			credit_child(collector, track, wait, piece->total_ns);
	}
}

void collect_wait(void *context, const struct wait *wait)
{
	struct collector *collector = context;
	const struct wait_record *record = wait->record;
	struct track *track = track_of(collector, wait->thread);
	const u64 lengths[STATE_COUNT] = { 0, record->runqueue_ns, record->blocked_ns };
	u64 length = record->runqueue_ns + record->blocked_ns;
	bool continues = track->open.sequence == record->sequence;
	const struct cause *blocked = blocked_cause(collector, track, wait);
	struct open_wait this = continues ? track->open : (struct open_wait){ 0 };
	struct cause queued;

	this.sequence = record->sequence;
	this.start = record->start;
	this.flags = record->flags & WAIT_CLIPPED ? TALLY_CLIPPED : 0;
	this.causes[STATE_BLOCKED] = blocked;
	if (blocked && !this.awaited)
		this.awaited = awaited_child(wait, blocked);
	if (record->runqueue_ns) {
		classify_runqueue(wait, &queued);
		if (record->flags & WAIT_BRIEF && (blocked || this.causes[STATE_RUNQUEUE]))
			queued.stack = (blocked ?: this.causes[STATE_RUNQUEUE])->stack;
		this.causes[STATE_RUNQUEUE] = collector_cause(collector, wait->thread, &queued);
	}
	if (record->header.kind == RECORD_OPEN_WAIT) {
		track->open = this;
		add_pieces(collector, track, &track->open, lengths, 1, TALLY_UNFINISHED);
		continue_stall(collector, track);
		return;
	}
	if (continues)
		track->open.sequence = 0;
	if (record->weight_ns == length || continues)
		add_pieces(collector, track, &this, lengths, 1, 0);
	else
		add_pieces(collector, track, &this, lengths,
			   (double)record->weight_ns / (double)MAX(length, 1), TALLY_ESTIMATED);
}

void continue_wait(struct collector *collector, struct track *track,
		   const struct thread_record *reading)
{
	u64 length = reading->header.time - track->open.start;
	u64 queued_ns = MIN(reading->queued_ns, length);

	if (track->open.sequence && track->open.sequence == reading->sequence)
		add_pieces(collector, track, &track->open,
			   (u64[STATE_COUNT]){ 0, queued_ns, length - queued_ns }, 1,
			   reading->header.kind == RECORD_EXIT ? 0 : TALLY_UNFINISHED);
}

void collect_sample(void *context, const struct wait *sample)
{
	struct collector *collector = context;
	struct track *track = track_of(collector, sample->thread);
	u64 time = sample->record->header.time;
	struct tally tally = {
		.thread = track->info->index,
		.flags = TALLY_ESTIMATED,
		.count = 1,
		.total_ns = sample->record->weight_ns,
	};
	struct cause cause;

	classify_sample(sample, &cause);
	tally.cause = collector_cause(collector, sample->thread, &cause);
	profile_add_tally(collector->profile, &tally);
	remember(track, &(struct episode){ time, time, tally.total_ns, tally.cause });
}
