/* Which of the waits under a threshold are taken. Plain arithmetic: unit tests compile it too. */
#pragma once

#include "bpf/account.h"

#define STRIDE_BITS 26
#define WHOLE_STRIDE (1L << STRIDE_BITS)

#define STRATUM_BITS 12
#define STRATA (1 << STRATUM_BITS)
#define CANDIDATES_A_STACK 16
#define THREAD_GROUPS 8

/*
 * Short waits, laid end to end, are cut into strides, and one random point in each is taken. That
 * is unbiased, and their total is never out by much more than a stride. Each wait counts as its
 * part of the threshold of its own moment, so that a new threshold holds at once in every row.
 */
struct stride {
	__s64 progress, point; /* in parts of WHOLE_STRIDE */
	__s64 unweighed_ns;    /* the waits' time, less the weights given */
};

/*
 * A thread's waits of one length from one place tend to be of one finding. Laid in a row of their
 * own, their total is nearly exact, where a mixed row would leave it to chance. Nothing worse comes
 * of two sharing a row, if they have one threshold.
 */
struct strata {
	struct stride by_call[STRATA], by_place[STRATA];
};

#ifdef __bpf__
PURE __u64 budget_random(void)
{
	return (__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();
}
#else
/* 64 random bits, from whoever includes this file. */
__u64 budget_random(void);
#endif

PURE __s64 random_point(void)
{
	return (__s64)(budget_random() % WHOLE_STRIDE) + 1;
}

/* `plain`, unless the threshold has moved: then it makes up for what earlier weights were out. */
PURE __u64 stride_settle(struct stride *stride, __u64 plain, __u64 threshold)
{
	__s64 due = stride->unweighed_ns - (stride->progress * (__s64)threshold >> STRIDE_BITS);
	__u64 grain = threshold / 8;
	__u64 weight = least(due > (__s64)plain / 2 ? (__u64)due : plain / 2, 2 * plain);

	/* Round weights take less room in a recording. */
	weight = (weight + grain / 2) / grain * grain;
	stride->unweighed_ns -= (__s64)weight;
	return weight;
}

/* The time that a wait of `length` is to stand for, or 0 to pass it over. */
PURE __u64 stride_weigh(struct stride *stride, __u64 length, __u64 threshold)
{
	__u64 plain = 0;

	if (length >= threshold)
		return length;
	if (!stride->point)
		stride->point = random_point();
	stride->progress += (__s64)((length << STRIDE_BITS) / threshold);
	stride->unweighed_ns += (__s64)length;
	/* A wait is shorter than a stride, so it holds at most two points. */
	for (int i = 0; i < 2 && stride->progress >= stride->point; i++) {
		plain += threshold;
		stride->progress -= WHOLE_STRIDE;
		stride->point = random_point();
	}
	return plain ? stride_settle(stride, plain, threshold) : 0;
}

PURE struct stride *row_of(struct stride *rows, __u32 thread, __u64 place, __u64 length)
{
	const __u64 odd = 0x9e3779b97f4a7c15;
	__u64 row =
		((place + thread * odd) * odd >> (64 - STRATUM_BITS)) ^ bit_length(length >> 10);

	/* The verifier must see the mask, which the compiler knows to be needless. */
	__asm__ volatile("" : "+r"(row));
	return &rows[row % STRATA];
}

/* The first round, by what registers tell of a wait. Returns its weight as a candidate, or 0. */
PURE __u64 strata_nominate(struct strata *strata, __u32 thread, __u64 call, __u64 length,
			   __u64 threshold)
{
	return stride_weigh(row_of(strata->by_call, thread, call, length), length,
			    threshold / CANDIDATES_A_STACK);
}

/*
 * The second, by where the program made the call, which takes a look at its memory. Many threads
 * share rows, or there would be more rows than stacks.
 */
PURE __u64 strata_elect(struct strata *strata, __u32 thread, __u64 place, __u64 length,
			__u64 weight, __u64 threshold)
{
	return stride_weigh(row_of(strata->by_place, thread % THREAD_GROUPS, place, length), weight,
			    threshold);
}
