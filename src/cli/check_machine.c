/* Checks the machine by doing what a capture does, on no target. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "capture/inbox.h"
#include "capture/machine.h"
#include "cli/checks.h"
#include "common/text.h"

/* Returns whether it passed. */
static bool require(struct checks *checks, const char *subject, const char *obstacle,
		    const char *if_none)
{
	checks_add(checks, obstacle ? OUTCOME_FAILED : OUTCOME_OK, subject, obstacle ?: if_none);
	return !obstacle;
}

static const char *refusal(int error)
{
	return error ? machine_refusal(-error) : NULL;
}

static void check_extras(struct checks *checks)
{
	g_autoptr(GPtrArray) missing = machine_missing_extras();

	for_each_pointer(struct extra, extra, missing)
		checks_add(checks, OUTCOME_LIMITED, "privileges",
			   text_interned("it lacks %s; add %s, or run it with sudo", extra->adds,
					 extra->name));
}

static int try_perf_events(struct hooks *hooks, u32 hz)
{
	struct inbox *inbox = inbox_open(hooks);

	if (!inbox)
		return -errno;
	inbox_close(inbox);
	return hooks_sample(hooks, hz);
}

static void check_kernel_names(struct checks *checks, struct hooks *hooks)
{
	if (hooks_can_name_kernel(hooks))
		checks_add(checks, OUTCOME_OK, "kernel symbols", "the kernel names its functions");
	else
		checks_add(checks, OUTCOME_LIMITED, "kernel symbols",
			   "kernel frames have no names; use a kernel built with CONFIG_KALLSYMS");
}

static void check_hooks(struct checks *checks, const struct capture_options *options)
{
	g_autoptr(GByteArray) readings = g_byte_array_new();
	struct hooks hooks = { 0 };
	int error = hooks_open(&hooks, options);

	error = error ?: hooks_watch_returns(&hooks, true);
	error = error ?: hooks_read(&hooks, readings);
	if (require(checks, "hooks", refusal(error),
		    error ? NULL
			  : text_interned("all load and attach, with %s",
					  hooks_resume_point(&hooks)))) {
		require(checks, "perf events", refusal(try_perf_events(&hooks, options->sample_hz)),
			"mappings and on-CPU samples");
		check_kernel_names(checks, &hooks);
	}
	hooks_close(&hooks);
}

void check_machine(struct checks *checks, const struct capture_options *options)
{
	const char *lockdown = machine_lockdown();
	bool privileged = require(checks, "privileges", machine_privilege_obstacle(),
				  geteuid() ? "capabilities allow BPF and perf events" : "root");

	if (privileged)
		check_extras(checks);
	if (require(checks, "BTF", machine_btf_obstacle(), KERNEL_BTF) && privileged)
		check_hooks(checks, options);
	/* Only an attempt shows what a lockdown forbids, and a failed one has named it. */
	if (checks->worst != OUTCOME_FAILED)
		checks_add(checks, OUTCOME_OK, "lockdown", lockdown ?: "none is reported");
}
