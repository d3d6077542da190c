/* A client that has no answer, from a process that looks idle, shows that a handler has hung. */
#include <string.h>

#include "analysis/steps.h"
#include "profile/terms.h"

static bool keeps_client_waiting(const GPtrArray *threads)
{
	for_each_pointer(struct thread_summary, thread, threads)
		for_each_pointer(struct portion, portion, thread->portions)
			if (portion->ongoing && !strcmp(portion->cause->group, GROUP_OF_UNANSWERED))
				return true;
	return false;
}

static bool keeps_http_connection(const struct portion *portion)
{
	return !g_strcmp0(portion->cause->reason, REASON_KEEPS_CONNECTION);
}

/* A loop's set is read only for a wait that is still open. */
static bool polls_only_listeners(const struct thread_summary *thread)
{
	for_each_pointer(struct portion, portion, thread->portions)
		if (portion->ongoing && !strcmp(portion->cause->action, ACTION_POLLS_LISTENERS))
			return true;
	return false;
}

/* Whoever reads or polls connections may be taking a one-way stream, or holding a long poll. */
static bool watches_clients(const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	if (!cause->asynchronous)
		return takes_requests(portion) && !calls_accept(cause) &&
		       !polls_only_listeners(portion->thread);
	return cause->class == CLASS_NETWORK && cause->idleness && cause->idleness != IDLE_ALWAYS &&
	       !is_upstream(cause) && !keeps_http_connection(portion) &&
	       g_strcmp0(cause->reason, REASON_POOLS_CONNECTION);
}

static bool explains_silence(const struct portion *portion, u64 window_ns)
{
	return watches_clients(portion) ||
	       (!portion->idle_reason &&
		fraction_of((double)portion->total_ns, (double)window_ns) >= ASYNCHRONOUS_SHARE);
}

static bool may_have_hung(const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	if (cause->class != CLASS_LOCK || cause->idleness != IDLE_PARKED || !portion->idle_reason)
		return false;
	return cause->asynchronous ? !has_function(cause->stack, "runtime.main") : portion->ongoing;
}

static u32 own_depth(const struct stack *stack)
{
	u32 depth = 0;

	for (u32 i = 0; i < stack->depth; i++)
		depth += stack->frames[i]->role == ROLE_APPLICATION;
	return depth;
}

struct suspects {
	/* Where net/http has the clients, its handlers are known, and no other can have hung. */
	bool are_handlers;
	/* Else the deepest in the application's code, as a worker waits for work near its start. */
	const struct stack *deepest;
};

static struct suspects find_suspects(const GPtrArray *threads, u64 window_ns)
{
	struct suspects suspects = { 0 };

	for_each_pointer(struct thread_summary, thread, threads) {
		for_each_pointer(struct portion, portion, thread->portions) {
			const struct stack *stack = portion->cause->stack;

			if (explains_silence(portion, window_ns))
				return (struct suspects){ 0 };
			suspects.are_handlers |= keeps_http_connection(portion);
			if (may_have_hung(portion) &&
			    own_depth(stack) > (suspects.deepest ? own_depth(suspects.deepest) : 0))
				suspects.deepest = stack;
		}
	}
	return suspects;
}

static void rank_hung(struct thread_summary *thread, const struct suspects *suspects)
{
	for_each_pointer(struct portion, portion, thread->portions) {
		const struct stack *stack = portion->cause->stack;
		bool is_suspect = suspects->are_handlers ? has_function(stack, GO_HANDLER)
							 : stack == suspects->deepest;

		if (!is_suspect || !may_have_hung(portion))
			continue;
		portion->idle_reason = NULL;
		if (is_blocked(portion))
			thread->idle_ns -= MIN(thread->idle_ns, portion->total_ns);
	}
}

void find_hung_handlers(struct workings *workings)
{
	for (guint i = 0; i < workings->analysis->profile->processes->len; i++) {
		const GPtrArray *threads = workings->processes[i];
		struct suspects suspects;

		if (!threads || !keeps_client_waiting(threads))
			continue;
		suspects = find_suspects(threads, workings->analysis->window_ns);
		for_each_pointer(struct thread_summary, thread, threads)
			rank_hung(thread, &suspects);
	}
}
