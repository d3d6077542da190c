#include "capture/hooks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf/budget.h"
#include "common/syscalls.h"
#include "offcpu.skel.h"

#define READ_BYTES (256 * 1024)
#define FILES_TO_LOAD 64

static int print_debug(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

static enum scope scope_of(enum target_kind kind)
{
	switch (kind) {
	case TARGET_THREADS:
		return SCOPE_THREADS;
	case TARGET_CGROUP:
		return SCOPE_CGROUP;
	case TARGET_MACHINE:
		return SCOPE_MACHINE;
	default:
		return SCOPE_PROCESSES;
	}
}

static void settings_fill(struct settings *settings, const struct capture_options *options)
{
	settings->scope = scope_of(options->target.kind);
	settings->own_pid = getpid();
	settings->stall_ns = options->stall_ns ?: UINT64_MAX;
	budget_configure(settings, options->stack_rate);
	/* The whole burst is for seeing a short command whole; a busy server only pays for it. */
	if (options->target.kind != TARGET_COMMAND)
		settings->burst_ns /= 2;
	for (int number = 0; number < MAX_SYSCALLS; number++)
		settings->operands[number] = syscall_numbered(number)->operand;
}

/* Compilers add suffixes such as ".isra.0" to its name. */
static char *find_switch_function(void)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[1024], *found = NULL;

	while (symbols && !found && fgets(line, sizeof(line), symbols)) {
		const char *name = strstr(line, " finish_task_switch");

		if (name && !strstr(name, ".cold"))
			found = g_strstrip(g_strdup(name));
	}
	if (symbols)
		fclose(symbols);
	return found;
}

static int attach(struct bpf_program *program, struct bpf_link **link)
{
	*link = bpf_program__attach(program);
	return *link ? 0 : -errno;
}

static int attach_resume(struct offcpu_bpf *bpf)
{
	g_autofree char *function = NULL;

	if (bpf_program__autoload(bpf->progs.on_resume))
		return attach(bpf->progs.on_resume, &bpf->links.on_resume);
	function = find_switch_function();
	if (!function)
		return -ENOENT;
	bpf->links.on_resume_kprobe =
		bpf_program__attach_kprobe(bpf->progs.on_resume_kprobe, false, function);
	return bpf->links.on_resume_kprobe ? 0 : -errno;
}

static void choose_socket_hooks(struct offcpu_bpf *bpf)
{
	bool has_tracepoints =
		!bpf_program__set_attach_target(bpf->progs.on_send, 0, "sock_send_length") &&
		!bpf_program__set_attach_target(bpf->progs.on_arrival, 0, "sk_data_ready");

	bpf_program__set_autoload(bpf->progs.on_send, has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_arrival, has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_send_kprobe, !has_tracepoints);
	bpf_program__set_autoload(bpf->progs.on_arrival_kprobe, !has_tracepoints);
}

static int attach_socket_hooks(struct hooks *hooks)
{
	struct offcpu_bpf *bpf = hooks->bpf;
	int error = attach(bpf->progs.on_sweep, &bpf->links.on_sweep);

	hooks->sweep = &bpf->bss->sweep;
	hooks->connections_fd = bpf_map__fd(bpf->maps.connections);
	hooks->peers_fd = bpf_map__fd(bpf->maps.peers);
	hooks->sums_fds[0] = bpf_map__fd(bpf->maps.even_sums);
	hooks->sums_fds[1] = bpf_map__fd(bpf->maps.odd_sums);
	error = error ?: attach(bpf->progs.on_tcp_state, &bpf->links.on_tcp_state);
	if (bpf_program__autoload(bpf->progs.on_send)) {
		error = error ?: attach(bpf->progs.on_arrival, &bpf->links.on_arrival);
		return error ?: attach(bpf->progs.on_send, &bpf->links.on_send);
	}
	error = error ?: attach(bpf->progs.on_arrival_kprobe, &bpf->links.on_arrival_kprobe);
	return error ?: attach(bpf->progs.on_send_kprobe, &bpf->links.on_send_kprobe);
}

static int load(struct offcpu_bpf *bpf, const struct capture_options *options)
{
	bool has_tracepoint =
		!bpf_program__set_attach_target(bpf->progs.on_resume, 0, "sched_exit_tp");
	const u8 present = 1;
	int error;

	settings_fill((struct settings *)&bpf->rodata->settings, options);
	bpf->bss->controls.window_end = UINT64_MAX;
	bpf_program__set_autoload(bpf->progs.on_resume, has_tracepoint);
	bpf_program__set_autoload(bpf->progs.on_resume_kprobe, !has_tracepoint);
	choose_socket_hooks(bpf);
	bpf_program__set_autoload(bpf->progs.on_sample, options->sample_hz);
	bpf_program__set_autoload(bpf->progs.on_return, options->stall_ns);
	bpf_program__set_autoload(bpf->progs.on_move, bpf->rodata->settings.scope >= SCOPE_CGROUP);
	bpf_map__set_max_entries(bpf->maps.targets, options->target.ids->len + 1);
	error = offcpu_bpf__load(bpf);
	for_each_item(pid_t, id, options->target.ids)
		error = error
				?: bpf_map_update_elem(bpf_map__fd(bpf->maps.targets), id, &present,
						       0);
	return error;
}

/* Each CPU takes three descriptors. Returns how many may be open now. */
static rlim_t allow_many_files(void)
{
	struct rlimit files = { RLIM_INFINITY, RLIM_INFINITY };

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
	return files.rlim_max;
}

int hooks_open(struct hooks *hooks, const struct capture_options *options)
{
	rlim_t most_files = allow_many_files();
	struct offcpu_bpf *bpf;

	libbpf_set_print(g_getenv("OFFCPU_DEBUG") ? print_debug : NULL);
	hooks->sample_links = g_ptr_array_new();
	hooks->sample_events = g_array_new(FALSE, FALSE, sizeof(int));
	hooks->bpf = bpf = offcpu_bpf__open();
	if (!bpf)
		return -errno;

	int error = load(bpf, options);

	/* libbpf takes a probe that found no descriptor for a feature that the kernel lacks. */
	if (error)
		return error == -EINVAL && most_files < FILES_TO_LOAD ? -EMFILE : error;
	hooks->controls = &bpf->bss->controls;
	hooks->counters = &bpf->bss->counters;
	hooks->ring_fd = bpf_map__fd(bpf->maps.ring);
	hooks->mapping_events_fd = bpf_map__fd(bpf->maps.mapping_events);
	error = hooks_learn_scope(hooks);
	error = error ?: attach_resume(bpf);
	error = error ?: attach(bpf->progs.on_switch, &bpf->links.on_switch);
	error = error ?: attach(bpf->progs.on_waking, &bpf->links.on_waking);
	error = error ?: attach(bpf->progs.on_fork, &bpf->links.on_fork);
	error = error ?: attach(bpf->progs.on_exec, &bpf->links.on_exec);
	error = error ?: attach(bpf->progs.on_child_wait, &bpf->links.on_child_wait);
	if (!error && bpf_program__autoload(bpf->progs.on_move))
		error = attach(bpf->progs.on_move, &bpf->links.on_move);
	error = error ?: attach_socket_hooks(hooks);
	return error ?: attach(bpf->progs.on_reading, &bpf->links.on_reading);
}

int hooks_learn_scope(struct hooks *hooks)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);

	return bpf_prog_test_run_opts(bpf_program__fd(hooks->bpf->progs.learn_scope), &run);
}

void hooks_close(struct hooks *hooks)
{
	if (!hooks->sample_links)
		return;
	for_each_pointer(struct bpf_link, link, hooks->sample_links)
		bpf_link__destroy(link);
	g_ptr_array_unref(hooks->sample_links);
	g_array_unref(hooks->sample_events);
	offcpu_bpf__destroy(hooks->bpf);
	*hooks = (struct hooks){ 0 };
}

static int sample_cpu(struct hooks *hooks, int cpu, u64 period_ns)
{
	struct perf_event_attr clock = {
		.size = sizeof(clock),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_ns,
		.exclude_idle = 1,
	};
	int event = (int)syscall(SYS_perf_event_open, &clock, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	struct bpf_link *link;

	if (event < 0)
		return errno == ENODEV ? 0 : -errno; /* an offline CPU */
	link = bpf_program__attach_perf_event(hooks->bpf->progs.on_sample, event);
	if (!link) {
		int error = -errno;

		close(event);
		return error;
	}
	g_ptr_array_add(hooks->sample_links, link);
	g_array_append_val(hooks->sample_events, event);
	return 0;
}

int hooks_sample(struct hooks *hooks, u32 hz)
{
	u64 period_ns = NS_PER_S / hz;
	int error = 0;

	hooks->controls->sample_period_ns = period_ns;
	for_each_item(int, event, hooks->sample_events)
		error = error ?: ioctl(*event, PERF_EVENT_IOC_PERIOD, &period_ns) ? -errno : 0;
	if (hooks->sample_events->len)
		return error;
	for (int cpu = 0; cpu < libbpf_num_possible_cpus() && !error; cpu++)
		error = sample_cpu(hooks, cpu, period_ns);
	return error;
}

int hooks_watch_returns(struct hooks *hooks, bool wanted)
{
	struct bpf_link **link = &hooks->bpf->links.on_return;

	if (wanted)
		return *link ? 0 : attach(hooks->bpf->progs.on_return, link);
	return bpf_link__destroy(g_steal_pointer(link));
}

static int iterate(const struct bpf_link *iterator, GByteArray *out)
{
	int pass = bpf_iter_create(bpf_link__fd(iterator)), error = 0;
	ssize_t size;

	if (pass < 0)
		return pass;
	do {
		guint used = out->len;

		g_byte_array_set_size(out, used + READ_BYTES);
		size = read(pass, out->data + used, READ_BYTES);
		error = size < 0 && errno != EAGAIN && errno != EINTR ? -errno : 0;
		g_byte_array_set_size(out, used + MAX(size, 0));
	} while (size && !error);
	close(pass);
	return error;
}

int hooks_read(struct hooks *hooks, GByteArray *out)
{
	return iterate(hooks->bpf->links.on_reading, out);
}

int hooks_sweep(struct hooks *hooks)
{
	g_autoptr(GByteArray) nothing = g_byte_array_new();

	return iterate(hooks->bpf->links.on_sweep, nothing);
}

int hooks_configure_walk(struct hooks *hooks, pid_t pid, const struct walk_config *config)
{
	return bpf_map_update_elem(bpf_map__fd(hooks->bpf->maps.walk_configs), &pid, config,
				   BPF_ANY);
}

void hooks_forget_walk(struct hooks *hooks, pid_t pid)
{
	bpf_map_delete_elem(bpf_map__fd(hooks->bpf->maps.walk_configs), &pid);
}

char *hooks_kernel_name(struct hooks *hooks, u64 address)
{
	struct kernel_name *name = &hooks->bpf->bss->kernel_name;
	LIBBPF_OPTS(bpf_test_run_opts, run);

	name->address = address;
	if (bpf_prog_test_run_opts(bpf_program__fd(hooks->bpf->progs.name_address), &run) ||
	    run.retval || g_str_has_prefix(name->text, "0x"))
		return NULL;
	return g_strndup(name->text, strcspn(name->text, ". "));
}

bool hooks_can_name_kernel(struct hooks *hooks)
{
	g_autofree char *name = hooks_kernel_name(hooks, 0);

	return name;
}

const char *hooks_resume_point(const struct hooks *hooks)
{
	return hooks->bpf->links.on_resume ? "the tracepoint sched_exit_tp"
					   : "a kprobe on finish_task_switch";
}

u64 hooks_skipped(const struct hooks *hooks)
{
	struct bpf_program *program;
	u64 skipped = 0;

	bpf_object__for_each_program(program, hooks->bpf->obj)
	{
		struct bpf_prog_info info = { 0 };
		u32 size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			skipped += info.recursion_misses;
	}
	return skipped;
}
