/* A whole machine by service, without the kernel threads that had nothing to do. */
#include "analysis/steps.h"
#include "profile/rows.h"

/* A kernel thread that is busy for less of the window than this is idle. */
#define BUSY_SHARE 0.01

const char *service_name(const struct profile *profile, const struct process_info *process)
{
	return profile->whole_machine ? process->service ?: process->name : NULL;
}

void drop_idle_kernel_threads(struct workings *workings)
{
	const struct analysis *analysis = workings->analysis;
	const struct profile *profile = analysis->profile;
	const char *kernel = intern(KERNEL_SERVICE);
	g_autofree u64 *held_ns = NULL;

	if (!profile->whole_machine || analysis->selection.process || analysis->selection.thread)
		return;
	held_ns = g_new0(u64, profile->threads->len);
	for_each_row(struct tally, tally, profile->tallies, analysis->selection.from,
		     analysis->selection.to)
		if (class_state(tally->cause->class) == STATE_BLOCKED && !tally->cause->idleness)
			held_ns[tally->thread] += tally->total_ns;
	for (guint i = 0; i < profile->threads->len; i++) {
		const struct thread_summary *thread = workings->threads[i];
		s64 busy_ns;

		if (!thread || thread->info->process->service != kernel)
			continue;
		busy_ns = thread->totals.wall_ns - thread->totals.state_ns[STATE_BLOCKED] +
			  (s64)held_ns[i];
		if (fraction_of((double)busy_ns, (double)analysis->window_ns) < BUSY_SHARE)
			thread_summary_free(g_steal_pointer(&workings->threads[i]));
	}
}

/* A child that is waited for works for whoever waits. */
static const struct process_info *employer(const struct workings *workings,
					   const struct process_info *process)
{
	for (; process->parent; process = process->parent) {
		const GPtrArray *threads = workings->processes[process->index];

		if (!threads || !((struct thread_summary *)threads->pdata[0])->nested)
			break;
	}
	return process;
}

static struct service *service_of(const struct workings *workings, GHashTable *by_name,
				  const struct process_info *process)
{
	const char *name = service_name(workings->analysis->profile, employer(workings, process));
	struct service *service = g_hash_table_lookup(by_name, name);

	if (!service) {
		service = g_new0(struct service, 1);
		service->name = name;
		g_hash_table_insert(by_name, (void *)name, service);
		g_ptr_array_add(workings->analysis->services, service);
	}
	return service;
}

static void add_thread(struct service *service, const struct thread_summary *thread)
{
	const s64 *state_ns = thread->totals.state_ns;

	service->threads++;
	service->on_cpu_ns += state_ns[STATE_ON_CPU];
	if (thread->nested)
		return;
	service->runqueue_ns += state_ns[STATE_RUNQUEUE];
	service->blocked_ns += state_ns[STATE_BLOCKED] - thread->idle_ns;
}

u64 service_busy_ns(const struct service *service)
{
	return service->on_cpu_ns + service->runqueue_ns + service->blocked_ns;
}

static int busiest_first(const void *a, const void *b)
{
	return COMPARE_DOWN(service_busy_ns(*(void *const *)a), service_busy_ns(*(void *const *)b));
}

double machine_share(const struct analysis *analysis, u64 on_cpu_ns)
{
	return fraction_of((double)on_cpu_ns,
			   (double)analysis->window_ns * analysis->profile->cpus);
}

void rank_services(struct workings *workings)
{
	struct analysis *analysis = workings->analysis;
	g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);

	if (!analysis->profile->whole_machine)
		return;
	for_each_pointer(struct thread_summary, thread, analysis->threads)
		add_thread(service_of(workings, by_name, thread->info->process), thread);
	for (guint i = analysis->findings->len; i--;) {
		const struct finding *finding = analysis->findings->pdata[i];

		service_of(workings, by_name, finding->worst_thread->info->process)->worst = i + 1;
	}
	g_ptr_array_sort(analysis->services, busiest_first);
}
