/* A client that has no answer, from a process that looks idle, shows that a handler has hung. */
#include <string.h>

#include "analysis/steps.h"
#include "classify/terms.h"
#include "profile/upstream.h"

static bool keeps_client_waiting(const GPtrArray *threads)
{
	for_each_pointer(struct thread_summary, thread, threads)
		for_each_pointer(struct portion, portion, thread->portions)
			if (portion->ongoing && !strcmp(portion->cause->group, GROUP_OF_UNANSWERED))
				return true;
	return false;
}

/* Whoever reads or polls connections may be taking a one-way stream, or holding a long poll. */
static bool watches_clients(const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	if (!cause->asynchronous)
		return takes_requests(portion) && !calls_accept(cause);
	return cause->class == CLASS_NETWORK && cause->idleness && cause->idleness != IDLE_ALWAYS &&
	       !is_upstream(cause);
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

/* The deepest in the application's code, as a worker waits for work near its start; or NULL. */
static const struct stack *hung_stack(const GPtrArray *threads, u64 window_ns)
{
	const struct stack *deepest = NULL;

	for_each_pointer(struct thread_summary, thread, threads) {
		for_each_pointer(struct portion, portion, thread->portions) {
			const struct stack *stack = portion->cause->stack;

			if (explains_silence(portion, window_ns))
				return NULL;
			if (may_have_hung(portion) &&
			    own_depth(stack) > (deepest ? own_depth(deepest) : 0))
				deepest = stack;
		}
	}
	return deepest;
}

static void rank_hung(struct thread_summary *thread, const struct stack *hung)
{
	for_each_pointer(struct portion, portion, thread->portions) {
		if (portion->cause->stack != hung || !may_have_hung(portion))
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
		const struct stack *hung;

		if (!threads || !keeps_client_waiting(threads))
			continue;
		hung = hung_stack(threads, workings->analysis->window_ns);
		for_each_pointer(struct thread_summary, thread, threads)
			rank_hung(thread, hung);
	}
}
