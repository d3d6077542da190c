#include "analysis/parked.h"

#include "analysis/steps.h"

/* The threads of one process. */
struct team {
	GHashTable *fed;   /* places where a thread that listens has handed out work */
	GHashTable *rests; /* a cause for each place that looks like a wait for work or a request */
};

static u32 user_depth(const struct stack *stack)
{
	u32 kernel = 0;

	while (kernel < stack->depth && stack->frames[kernel]->kind == FRAME_KERNEL)
		kernel++;
	return stack->depth - kernel;
}

/* Where only a runtime's frames have names, very different waits share a site. */
static void *place_of(const struct cause *cause)
{
	return GSIZE_TO_POINTER(
		hash_mix(hash_mix(0, (uintptr_t)cause->site), user_depth(cause->stack)));
}

static bool is_parked(const struct portion *portion)
{
	return is_blocked(portion) && portion->cause->idleness == IDLE_PARKED;
}

static bool blocks_much_at(const struct thread_summary *thread, const struct frame *site)
{
	double blocked_ns = 0;

	for_each_pointer(struct portion, portion, thread->portions)
		if (is_blocked(portion) && !portion->cause->idleness &&
		    portion->cause->site == site)
			blocked_ns += (double)portion->total_ns;
	return fraction_of(blocked_ns, (double)thread->totals.wall_ns) >= SIGNIFICANT_SHARE;
}

/* Work is handed out by a producer; a pool's items are handed on by threads with the same job. */
static bool queues_for_pool(const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	return is_parked(portion) && cause->meanwhile &&
	       fraction_of((double)portion->total_ns, (double)portion->thread->totals.wall_ns) >=
		       SIGNIFICANT_SHARE &&
	       blocks_much_at(portion->thread, cause->meanwhile->site);
}

/* The next of the application's frames, going inwards from `*at`; or NULL. */
static const struct frame *next_own_frame(const struct stack *stack, u32 *at)
{
	while (*at)
		if (stack->frames[--*at]->role == ROLE_APPLICATION)
			return stack->frames[*at];
	return NULL;
}

/*
 * Whether one function takes its work at `rest`, itself or through one helper, and further down
 * has called what now waits.
 */
static bool follows(const struct cause *waiting, const struct cause *rest)
{
	u32 at = waiting->stack->depth, rest_at = rest->stack->depth;
	const struct frame *frame, *rest_frame;

	do {
		frame = next_own_frame(waiting->stack, &at);
		rest_frame = next_own_frame(rest->stack, &rest_at);
	} while (frame && frame == rest_frame && frame != rest->site);
	if (!frame || !rest_frame || !frame->function || frame->function != rest_frame->function ||
	    frame == waiting->site)
		return false;
	/* Without lines there is no order, and a client may be read after the wait for work. */
	if (!frame->line)
		return rest_frame == rest->site && rest->idleness == IDLE_PARKED;
	return frame->file == rest_frame->file && frame->line > rest_frame->line &&
	       (rest_frame == rest->site || next_own_frame(rest->stack, &rest_at) == rest->site);
}

static bool follows_a_rest(const struct team *team, const struct cause *waiting)
{
	GHashTableIter each;
	void *rest;

	g_hash_table_iter_init(&each, team->rests);
	while (g_hash_table_iter_next(&each, NULL, &rest))
		if (follows(waiting, rest))
			return true;
	return false;
}

static void survey(struct team *team, const struct thread_summary *thread)
{
	for_each_pointer(struct portion, portion, thread->portions) {
		const struct cause *cause = portion->cause;

		if (is_parked(portion) || takes_requests(portion))
			g_hash_table_insert(team->rests, place_of(cause), (void *)cause);
		if (is_parked(portion) && cause->meanwhile &&
		    cause->meanwhile->idleness == IDLE_ALWAYS)
			g_hash_table_add(team->fed, place_of(cause));
	}
}

static void judge(const struct team *team, const struct thread_summary *thread, GHashTable *amid)
{
	u32 shallowest_rest = UINT32_MAX - 1;
	void *pool = NULL;

	for_each_pointer(struct portion, portion, thread->portions) {
		const struct cause *cause = portion->cause;

		if (queues_for_pool(portion))
			pool = place_of(cause);
		/* A stack that is cut, or that a compiler rewrites as it runs, has no sure depth.
		 */
		if ((is_parked(portion) ||
		     (is_blocked(portion) && cause->idleness == IDLE_ALWAYS)) &&
		    !marker_in(cause->stack))
			shallowest_rest = MIN(shallowest_rest, user_depth(cause->stack));
	}
	for_each_pointer(struct portion, portion, thread->portions) {
		const struct cause *cause = portion->cause;

		if (!is_parked(portion) || g_hash_table_contains(team->fed, place_of(cause)))
			continue;
		if (place_of(cause) == pool || user_depth(cause->stack) > shallowest_rest + 1 ||
		    follows_a_rest(team, cause))
			g_hash_table_add(amid, portion);
	}
}

GHashTable *parked_amid_work(const GPtrArray *threads)
{
	g_autoptr(GHashTable) fed = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) rests = g_hash_table_new(NULL, NULL);
	GHashTable *amid = g_hash_table_new(NULL, NULL);
	struct team team = { fed, rests };

	for_each_pointer(struct thread_summary, thread, threads)
		survey(&team, thread);
	for_each_pointer(struct thread_summary, thread, threads)
		judge(&team, thread, amid);
	return amid;
}
