/*
 * Which waits get a stack. Under the budget, all do. Over it a threshold rises with the debt:
 * longer waits are still all taken, and shorter ones in proportion to their length, each standing
 * for a threshold's worth of time. Plain arithmetic: unit tests compile it too.
 */
#pragma once

#include "bpf/account.h"

#define LEAST_THRESHOLD_NS 1024ULL
#define MOST_DOUBLINGS 26
#define STACKS_PER_DOUBLING 16
#define BURST_NS 2000000000ULL

/* So many of an interpreter's frames cost as much as the rest of a stack, and count as one. */
#define FRAMES_A_STACK 16

/* Waits this long share the rate with shorter ones, from a budget of their own. */
#define LONG_WAIT_NS 10000000ULL

/* Shared by all CPUs without a lock: a lost update only gives one stack for free. */
struct budget {
	__u64 paid_at; /* when the stacks taken so far will have been paid for */
	__u64 owed_ns; /* for those of a budget that shares its rate */
};

PURE void budget_configure(struct settings *settings, __u32 stacks_a_second)
{
	settings->stack_cost_ns = 1000000000ULL / stacks_a_second;
	settings->burst_ns = BURST_NS;
	settings->step_shift = 64 - __builtin_clzll(STACKS_PER_DOUBLING * settings->stack_cost_ns);
}

PURE __u64 budget_threshold(const struct budget *budget, const volatile struct settings *settings,
			    __u64 now)
{
	if (budget->paid_at <= now)
		return 0;
	return LEAST_THRESHOLD_NS << least((budget->paid_at - now) >> settings->step_shift,
					   MOST_DOUBLINGS);
}

PURE void budget_pay(struct budget *budget, const volatile struct settings *settings, __u64 now,
		     __u64 cost_ns)
{
	__u64 earliest = time_between(settings->burst_ns, now);
	__u64 latest = now + ((MOST_DOUBLINGS + 1ULL) << settings->step_shift);

	budget->paid_at =
		least(earliest + time_between(earliest, budget->paid_at) + cost_ns, latest);
}

PURE __u64 budget_price(const volatile struct settings *settings, __u64 frames)
{
	return settings->stack_cost_ns * (FRAMES_A_STACK + frames) / FRAMES_A_STACK;
}

/*
 * Each of two budgets that share one rate pays for the other's stacks too, but for no more than it
 * takes itself. So each is sure of half, and a rush on one does not raise the other's threshold.
 */
PURE void budget_pay_shared(struct budget *budget, struct budget *other,
			    const volatile struct settings *settings, __u64 now, __u64 price_ns)
{
	__u64 instalment_ns = least(budget->owed_ns, price_ns);

	budget->owed_ns = time_between(instalment_ns, budget->owed_ns);
	other->owed_ns = least(other->owed_ns + price_ns, settings->burst_ns);
	budget_pay(budget, settings, now, price_ns + instalment_ns);
}
