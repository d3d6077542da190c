/* A thread's time, as its switches divide it. Plain arithmetic: unit tests compile it too. */
#pragma once

#include "bpf/records.h"

#define PURE static inline __attribute__((always_inline))

struct account {
	__u64 since;	 /* when the phase began */
	__u64 run_delay; /* the scheduler's own count of runqueue time, then */
	__u32 phase;
	__u32 sequence; /* odd while the account changes, so that readers can tell */
	struct thread_totals totals;
};

/* One stay off the CPU. */
struct absence {
	__u64 start, blocked_ns, runqueue_ns;
};

PURE __u64 time_between(__u64 from, __u64 to)
{
	return to > from ? to - from : 0;
}

PURE __u64 least(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

/* Without a branch, as each would double the verifier's work. */
PURE __u64 bit_length(__u32 value)
{
	__u64 rest = value, length = 0;

#pragma GCC unroll 5
	for (__u64 bits = 16; bits; bits /= 2) {
		__u64 high = -(rest >> bits);

		__asm__ volatile("" : "+r"(high));
		high = (high >> 63) * bits;
		rest >>= high;
		length += high;
	}
	return length + rest;
}

PURE void account_mark(struct account *account)
{
	__asm__ volatile("" ::: "memory");
	account->sequence++;
	__asm__ volatile("" ::: "memory");
}

/* Whether `copy` was taken whole, and the thread has not switched since. */
PURE int account_is_current(const struct account *copy, const struct account *account)
{
	__asm__ volatile("" ::: "memory");
	return !(copy->sequence & 1) && copy->sequence == account->sequence;
}

/*
 * Adds the phase in progress to the totals, up to `now` or `window_end`. `queued_ns` is how much
 * of it, at its end, the scheduler counts as waiting for a CPU.
 */
PURE struct absence account_close(struct account *account, __u64 now, __u64 window_end,
				  __u64 queued_ns, int throttled)
{
	struct absence absence = { .start = account->since };
	__u64 whole = time_between(account->since, now);
	__u64 counted = time_between(account->since, least(now, window_end));

	account->since += counted;
	if (account->phase == PHASE_ON_CPU) {
		account->totals.on_cpu_ns += counted;
		return absence;
	}
	if (account->phase == PHASE_BLOCKED)
		absence.blocked_ns = least(time_between(queued_ns, whole), counted);
	absence.runqueue_ns = counted - absence.blocked_ns;
	account->totals.blocked_ns += absence.blocked_ns;
	account->totals.runqueue_ns += absence.runqueue_ns;
	if (throttled)
		account->totals.throttled_ns += absence.runqueue_ns;
	else if (account->phase == PHASE_RUNNABLE)
		account->totals.preempted_ns += absence.runqueue_ns;
	return absence;
}

/* The thread leaves the CPU for `phase`. Returns whether its arrival had been missed. */
PURE int account_leave(struct account *account, __u64 now, __u64 window_end, __u64 run_delay,
		       enum phase phase)
{
	int missed = account->phase != PHASE_ON_CPU;
	struct absence absence;

	account_mark(account);
	absence = account_close(account, now, window_end,
				time_between(account->run_delay, run_delay), 0);
	account->totals.lost_ns += absence.blocked_ns + absence.runqueue_ns;
	if (now < window_end) {
		account->totals.waits += phase == PHASE_BLOCKED;
		account->totals.preemptions += phase == PHASE_RUNNABLE;
	}
	account->phase = phase;
	account->run_delay = run_delay;
	account_mark(account);
	return missed;
}

/* The thread is back on a CPU. */
PURE struct absence account_resume(struct account *account, __u64 now, __u64 window_end,
				   __u64 run_delay, int throttled)
{
	struct absence absence;

	account_mark(account);
	absence = account_close(account, now, window_end,
				time_between(account->run_delay, run_delay), throttled);
	account->phase = PHASE_ON_CPU;
	account_mark(account);
	return absence;
}
