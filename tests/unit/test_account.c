/* A thread's account adds up and stays inside the window, whatever events reach it. */
#include "tests/unit/seeded.h"

#define ROUNDS 2000
#define EVENTS 60
#define START NS_PER_S
#define NEVER UINT64_MAX

struct event {
	u64 time, run_delay;
	enum phase phase; /* that the thread enters */
	bool throttled;
};

struct life {
	struct event events[EVENTS];
	u64 window_end;
	struct thread_totals truth;
};

static u64 inside(const struct life *life, u64 from, u64 to)
{
	return MIN(to, life->window_end) - MIN(from, life->window_end);
}

/* Runs and absences by turns, in a window that may end at any point of them. */
static struct life life_make(void)
{
	struct life life = { .window_end = one_in(3) ? NEVER : START + random_length(30) };
	struct thread_totals *truth = &life.truth;
	u64 now = START, run_delay = 0;

	for (int i = 0; i < EVENTS; i += 2) {
		bool sleeps = !one_in(3), throttled = one_in(5);
		u64 left = now + random_length(24), woken = left + (sleeps ? random_length(28) : 0);
		u64 back = woken + random_length(24), queued = inside(&life, woken, back);

		life.events[i] =
			(struct event){ left, run_delay, sleeps ? PHASE_BLOCKED : PHASE_RUNNABLE };
		run_delay += back - woken;
		life.events[i + 1] = (struct event){ back, run_delay, PHASE_ON_CPU, throttled };
		truth->on_cpu_ns += inside(&life, now, left);
		truth->blocked_ns += inside(&life, left, woken);
		truth->runqueue_ns += queued;
		truth->throttled_ns += throttled ? queued : 0;
		truth->preempted_ns += throttled || sleeps ? 0 : queued;
		*(sleeps ? &truth->waits : &truth->preemptions) += left < life.window_end;
		now = back;
	}
	return life;
}

/* Returns whether a gap was reported. */
static bool apply(struct account *account, const struct event *event, u64 window_end)
{
	struct absence absence;

	if (event->phase != PHASE_ON_CPU)
		return account_leave(account, event->time, window_end, event->run_delay,
				     event->phase);
	absence = account_resume(account, event->time, window_end, event->run_delay,
				 event->throttled);
	g_assert_cmpuint(absence.blocked_ns, <=, account->since - absence.start);
	g_assert_cmpuint(absence.runqueue_ns, <=,
			 account->since - absence.start - absence.blocked_ns);
	return false;
}

static void assert_adds_up(const struct account *account, u64 wall_ns)
{
	const struct thread_totals *totals = &account->totals;

	/* Each by itself too, as a part that wrapped would leave the sum right. */
	g_assert_cmpuint(totals->on_cpu_ns, <=, wall_ns);
	g_assert_cmpuint(totals->runqueue_ns, <=, wall_ns);
	g_assert_cmpuint(totals->blocked_ns, <=, wall_ns);
	g_assert_cmpuint(totals->on_cpu_ns + totals->runqueue_ns + totals->blocked_ns, ==, wall_ns);
	g_assert_cmpuint(totals->preempted_ns + totals->throttled_ns, <=, totals->runqueue_ns);
	g_assert_cmpuint(totals->lost_ns, <=, totals->runqueue_ns + totals->blocked_ns);
	g_assert_cmpuint(account->sequence % 2, ==, 0);
}

static void test_in_order(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct account account = { .since = START };
		struct life life = life_make();

		for (int i = 0; i < EVENTS; i++)
			g_assert_false(apply(&account, &life.events[i], life.window_end));
		g_assert_cmpmem(&account.totals, sizeof(account.totals), &life.truth,
				sizeof(life.truth));
	}
}

static void test_any_order_some_dropped(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct account account = { .since = START };
		struct life life = life_make();
		u64 reach = random_length(6), latest = START;

		for (u64 i = 0; i < EVENTS; i++) {
			u64 other = i + random_below(MIN(reach, EVENTS - i));
			struct event event = life.events[other];

			life.events[other] = life.events[i];
			if (one_in(5))
				continue;
			apply(&account, &event, life.window_end);
			latest = MAX(latest, event.time);
			assert_adds_up(&account, inside(&life, START, latest));
		}
	}
}

static void test_missed_resumes_are_counted(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct account account = { .since = START };
		struct life life = life_make();
		u64 unseen_ns = 0;
		int dropped = 0, gaps = 0;

		for (int i = 0; i < EVENTS; i++) {
			const struct event *event = &life.events[i];

			if (event->phase == PHASE_ON_CPU && i < EVENTS - 1 && one_in(4)) {
				dropped++;
				unseen_ns += inside(&life, event[-1].time, event[1].time);
			} else {
				gaps += apply(&account, event, life.window_end);
			}
		}
		g_assert_cmpint(gaps, ==, dropped);
		g_assert_cmpuint(account.totals.lost_ns, ==, unseen_ns);
		g_assert_cmpuint(account.totals.waits, ==, life.truth.waits);
		assert_adds_up(&account, inside(&life, START, life.events[EVENTS - 1].time));
	}
}

static void test_end_before_start(void)
{
	struct account account = { .since = START };
	struct absence absence;

	account_leave(&account, START + 1000, NEVER, 0, PHASE_BLOCKED);
	absence = account_resume(&account, START + 950, NEVER, 30, false);
	g_assert_cmpuint(absence.blocked_ns, ==, 0);
	g_assert_cmpuint(absence.runqueue_ns, ==, 0);
	g_assert_cmpuint(account.totals.waits, ==, 1);
	assert_adds_up(&account, 1000);
}

int main(int argc, char **argv)
{
	seeded_test_init(argc, argv);
	g_test_add_func("/account/in-order", test_in_order);
	g_test_add_func("/account/any-order-some-dropped", test_any_order_some_dropped);
	g_test_add_func("/account/missed-resumes-are-counted", test_missed_resumes_are_counted);
	g_test_add_func("/account/end-before-start", test_end_before_start);
	return g_test_run();
}
