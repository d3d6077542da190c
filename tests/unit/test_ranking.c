/* Verdicts on small profiles of one process and one second, with exact figures. */
#include <string.h>
#include <sys/syscall.h>

#include "analysis/analysis.h"
#include "classify/asynchronous.h"
#include "classify/classify.h"
#include "common/text.h"

#define MOST_THREADS 32
#define FRAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct scene {
	struct profile *profile;
	struct totals totals[MOST_THREADS];
	struct analysis *analysis;
};

static struct scene scene_new(const char *runtime, u32 threads)
{
	struct scene scene = { profile_new() };
	struct process_info *process = profile_add_process(scene.profile);

	process->pid = 100;
	process->name = process->command = intern("shop");
	process->runtime = intern(runtime);
	scene.profile->cpus = 4;
	scene.profile->complete = true;
	for (u32 i = 0; i < threads; i++) {
		struct thread_info *thread = profile_add_thread(scene.profile);

		thread->tid = 100 + (pid_t)i;
		thread->process = process;
		thread->name = process->name;
		thread->affinity = intern("0-3");
	}
	return scene;
}

/* Innermost first. A name in brackets is a marker, and one with "::" is a library's. */
static const struct stack *stack_of(const char *const *functions)
{
	g_autoptr(GPtrArray) frames = g_ptr_array_new();

	for (; *functions; functions++) {
		struct frame frame = { *functions, .module = "/srv/shop", .kind = FRAME_NATIVE,
				       .role = strstr(*functions, "::") ? ROLE_LIBRARY
									: ROLE_APPLICATION };

		g_ptr_array_add(frames, (void *)(**functions == '[' ? frame_marker(*functions)
								    : frame_intern(&frame)));
	}
	return stack_intern((void *)frames->pdata, frames->len);
}

static struct cause cause_of(enum wait_class class, const char *function)
{
	return (struct cause){ .class = class,
			       .action = intern("waiting for"),
			       .resource = intern("it"),
			       .group = intern("it"),
			       .stack = stack_of(FRAMES(function)) };
}

static struct cause listening(void)
{
	struct cause cause = cause_of(CLASS_NETWORK, "serve");

	cause.idleness = IDLE_ALWAYS;
	cause.reason = intern("waiting for a request");
	return cause;
}

static struct cause futex_wait(const char *const *functions)
{
	struct wait wait = { .record = &(struct wait_record){ .syscall = SYS_futex },
			     .stack = stack_of(functions) };
	struct cause cause;

	classify_blocked(&wait, &(struct classify_memory){ 0 }, &cause);
	return cause;
}

static struct cause peer_reply(void)
{
	struct cause cause = cause_of(CLASS_NETWORK, "fetch");

	cause.asynchronous = true;
	classify_upstream(&(struct upstream){ 0 }, SILENCE_IS_WAIT, &cause);
	return cause;
}

static void spend(struct scene *scene, u32 thread, struct cause cause, u32 times, u64 each_ms)
{
	u64 each_ns = each_ms * NS_PER_MS;

	profile_add_tally(scene->profile, &(struct tally){ .thread = thread,
							   .cause = cause_intern(&cause),
							   .bucket = bucket_of(each_ns),
							   .count = times,
							   .total_ns = times * each_ns,
							   .max_ns = each_ns });
	if (!cause.asynchronous)
		scene->totals[thread].state_ns[class_state(cause.class)] += (s64)(times * each_ns);
}

/* Whatever is left of each thread's second, it spends parked by its runtime. */
static enum verdict_kind verdict_of(struct scene *scene)
{
	struct cause parked = cause_of(CLASS_LOCK, "park");
	struct selection selection;

	parked.idleness = IDLE_RUNTIME;
	parked.reason = intern("parked");
	for (u32 i = 0; i < scene->profile->threads->len; i++) {
		const s64 *spent = scene->totals[i].state_ns;
		u64 left_ms = (NS_PER_S - spent[0] - spent[1] - spent[2]) / NS_PER_MS;

		if (left_ms)
			spend(scene, i, parked, 1, left_ms);
		scene->totals[i].wall_ns = NS_PER_S;
		g_array_append_vals(scene->profile->usages,
				    &(struct usage){ 0, i, scene->totals[i] }, 1);
	}
	profile_seal(scene->profile, NS_PER_S, &(struct quality){ 0 });
	selection = selection_whole(scene->profile);
	scene->analysis = analysis_new(scene->profile, &selection);
	return scene->analysis->verdict;
}

static void scene_clear(struct scene *scene)
{
	analysis_free(scene->analysis);
	profile_free(scene->profile);
}

#define SCENE __attribute__((cleanup(scene_clear))) struct scene

static enum verdict_kind spread_over_threads(const char *runtime, enum wait_class class,
					     u64 each_ms)
{
	SCENE scene = scene_new(runtime, 10);

	for (u32 i = 0; i < 10; i++)
		spend(&scene, i, cause_of(class, "save"), 1, each_ms);
	return verdict_of(&scene);
}

static void test_roaming_goroutine(void)
{
	g_assert_cmpint(spread_over_threads("go", CLASS_FILE, 30), ==, VERDICT_BLOCKED);
	g_assert_cmpint(spread_over_threads("go", CLASS_FILE, 10), ==, VERDICT_IDLE);
	g_assert_cmpint(spread_over_threads(NULL, CLASS_FILE, 30), ==, VERDICT_IDLE);
}

static void test_busy_pool(void)
{
	g_assert_cmpint(spread_over_threads(NULL, CLASS_ON_CPU, 95), ==, VERDICT_ON_CPU);
	g_assert_cmpint(spread_over_threads(NULL, CLASS_ON_CPU, 60), ==, VERDICT_IDLE);
}

static void test_crowded_pool(void)
{
	SCENE scene = scene_new(NULL, 2);

	for (u32 i = 0; i < 2; i++) {
		spend(&scene, i, cause_of(CLASS_ON_CPU, "handle"), 1, 520);
		spend(&scene, i, cause_of(CLASS_RUNQUEUE, "handle"), 1, 480);
	}
	g_assert_cmpint(verdict_of(&scene), ==, VERDICT_RUNQUEUE);
}

static enum verdict_kind beside_slow_peer(enum wait_class class, u32 threads, u64 each_ms)
{
	SCENE scene = scene_new(NULL, threads);

	spend(&scene, 0, peer_reply(), 60, 50);
	for (u32 i = 0; i < threads; i++)
		spend(&scene, i, cause_of(class, "handle"), 1, each_ms);
	return verdict_of(&scene);
}

static void test_only_real_trouble_outranks_a_slow_peer(void)
{
	g_assert_cmpint(beside_slow_peer(CLASS_RUNQUEUE, 1, 80), ==, VERDICT_UPSTREAM);
	g_assert_cmpint(beside_slow_peer(CLASS_ON_CPU, 4, 250), ==, VERDICT_UPSTREAM);
	g_assert_cmpint(beside_slow_peer(CLASS_RUNQUEUE, 1, 400), ==, VERDICT_RUNQUEUE);
	g_assert_cmpint(beside_slow_peer(CLASS_FILE, 1, 80), ==, VERDICT_BLOCKED);
}

static bool suggests_long_poll(u32 requests, u64 each_ms)
{
	SCENE scene = scene_new(NULL, 1);

	spend(&scene, 0, peer_reply(), requests, each_ms);
	g_assert_cmpint(verdict_of(&scene), ==, VERDICT_UPSTREAM);
	return strstr(scene.analysis->verdict_text, "long poll");
}

static void test_long_poll(void)
{
	g_assert_true(suggests_long_poll(1, 1000));
	g_assert_false(suggests_long_poll(5, 1000));
	g_assert_false(suggests_long_poll(20, 50));
}

static enum verdict_kind sleeper_beside_loops(u32 loops, u32 requests)
{
	SCENE scene = scene_new(NULL, loops + 1);

	for (u32 i = 0; i < loops; i++) {
		((struct thread_info *)scene.profile->threads->pdata[i])->loop = LOOP_OWN;
		spend(&scene, i, listening(), requests, 1000 / requests);
	}
	spend(&scene, loops, cause_of(CLASS_SLEEP, "maintain"), 100, 10);
	return verdict_of(&scene);
}

static void test_short_sleeps_beside_event_loops(void)
{
	g_assert_cmpint(sleeper_beside_loops(4, 20), ==, VERDICT_IDLE);
	g_assert_cmpint(sleeper_beside_loops(4, 100), ==, VERDICT_BLOCKED);
	g_assert_cmpint(sleeper_beside_loops(1, 20), ==, VERDICT_BLOCKED);
}

#define RUST_LOCK "<std::sys::sync::mutex::futex::Mutex>::lock_contended"
#define RUST_RECEIVE "std::sync::mpmc::list::Channel<T>::recv::{{closure}}"
#define RUST_START "std::sys::backtrace::__rust_begin_short_backtrace"

static enum verdict_kind rust_pool(const char *locker, const char *receiver)
{
	SCENE scene = scene_new(NULL, 3);

	spend(&scene, 0, listening(), 1, 1000);
	spend(&scene, 1, futex_wait(FRAMES(RUST_RECEIVE, receiver)), 1, 1000);
	spend(&scene, 2, futex_wait(FRAMES(RUST_LOCK, locker)), 1, 1000);
	return verdict_of(&scene);
}

static void test_receiver_behind_a_mutex(void)
{
	g_assert_cmpint(rust_pool("work", "work"), ==, VERDICT_IDLE);
	g_assert_cmpint(rust_pool(RUST_START, RUST_START), ==, VERDICT_IDLE);
	g_assert_cmpint(rust_pool("handle", "work"), ==, VERDICT_BLOCKED);
}

static enum verdict_kind parked_at_two_depths(const char *caller, bool is_fed)
{
	SCENE scene = scene_new(NULL, 2);
	struct cause deep = futex_wait(FRAMES("vm::park", caller, caller, caller, caller));
	struct cause dispatcher = listening();

	deep.meanwhile = is_fed ? cause_intern(&dispatcher) : NULL;
	spend(&scene, 0, dispatcher, 1, 1000);
	spend(&scene, 1, futex_wait(FRAMES("vm::park", caller)), 1, 500);
	spend(&scene, 1, deep, 1, 500);
	return verdict_of(&scene);
}

static void test_depth_of_a_wait_for_work(void)
{
	g_assert_cmpint(parked_at_two_depths("vm::run", false), ==, VERDICT_BLOCKED);
	g_assert_cmpint(parked_at_two_depths("vm::run", true), ==, VERDICT_IDLE);
	g_assert_cmpint(parked_at_two_depths("[generated code]", false), ==, VERDICT_IDLE);
}

static guint findings_of_woken_peer(bool is_fed)
{
	SCENE scene = scene_new(NULL, 1);
	struct cause parked = futex_wait(FRAMES("work")), job = cause_of(CLASS_FILE, "save");
	struct cause poll = listening();

	spend(&scene, 0, job, 10, 30);
	parked.meanwhile = cause_intern(&job);
	spend(&scene, 0, parked, 10, 30);
	parked.meanwhile = is_fed ? cause_intern(&poll) : NULL;
	spend(&scene, 0, parked, 10, 30);
	verdict_of(&scene);
	return scene.analysis->findings->len;
}

static void test_workers_that_wake_each_other(void)
{
	g_assert_cmpuint(findings_of_woken_peer(false), ==, 2);
	g_assert_cmpuint(findings_of_woken_peer(true), ==, 1);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/ranking/roaming-goroutine", test_roaming_goroutine);
	g_test_add_func("/ranking/busy-pool", test_busy_pool);
	g_test_add_func("/ranking/crowded-pool", test_crowded_pool);
	g_test_add_func("/ranking/slow-peer", test_only_real_trouble_outranks_a_slow_peer);
	g_test_add_func("/ranking/long-poll", test_long_poll);
	g_test_add_func("/ranking/short-sleeps", test_short_sleeps_beside_event_loops);
	g_test_add_func("/ranking/receiver-behind-a-mutex", test_receiver_behind_a_mutex);
	g_test_add_func("/ranking/depth", test_depth_of_a_wait_for_work);
	g_test_add_func("/ranking/woken-by-peers", test_workers_that_wake_each_other);
	return g_test_run();
}
