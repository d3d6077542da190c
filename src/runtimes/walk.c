/* Runs the walkers in user space, for threads that are still waiting. */
#include "common/memory.h"
#include "runtimes/blobs.h"
#include "runtimes/runtime.h"
#include "runtimes/walkers.h"

#include <errno.h>
#include <string.h>

#define WALKER_ROW(name) [RUNTIME_##name] = { name##_begin, name##_step },
static const struct walker {
	int (*begin)(struct walk *walk);
	int (*step)(struct walk *walk);
} walkers[RUNTIME_COUNT] = { [RUNTIME_NONE] = { NULL, NULL }, FOR_EACH_RUNTIME(WALKER_ROW) };

struct outside_walk {
	struct walk walk; /* first, so that the services can find the program from it */
	struct program *program;
};

static struct blobs *blobs_of(struct walk *walk)
{
	return ((struct outside_walk *)walk)->program->blobs;
}

long walk_read(struct walk *walk, void *to, __u32 size, __u64 address)
{
	if (memory_read((pid_t)walk->tid, address, to, size))
		return 0;
	memset(to, 0, size);
	return -EFAULT;
}

int walk_knows(struct walk *walk, __u64 code, __u64 tag)
{
	return blobs_complete(blobs_of(walk), code, tag);
}

long walk_send(struct walk *walk, const struct walk_frame *frame, __u32 part, __u64 address,
	       __u32 size)
{
	struct walk_blob blob = { frame->code, frame->tag, part, MIN(size, WALK_MAX_BLOB), { 0 } };
	long error = walk_read(walk, blob.bytes, blob.size, address);

	if (!error)
		blobs_add(blobs_of(walk), &blob);
	return error;
}

void walk_remember(struct walk *walk, __u64 code, __u64 tag)
{
	blobs_set_complete(blobs_of(walk), code, tag);
}

static struct walk *prepare(struct outside_walk *outside, struct program *program, pid_t tid)
{
	memset(&outside->walk, 0, offsetof(struct walk, result.frames));
	outside->program = program;
	outside->walk.config = program->config;
	outside->walk.pid = program->pid;
	outside->walk.tid = tid;
	outside->walk.result.serial = program->config.serial;
	return &outside->walk;
}

struct walk *walk_prepare(struct program *program)
{
	/* Apart from program_walk()'s, whose result may be in use. */
	static struct outside_walk outside;

	return prepare(&outside, program, program->pid);
}

const struct walk_result *program_walk(struct program *program, pid_t tid,
				       const struct registers *registers)
{
	static struct outside_walk outside;
	const struct walker *walker = &walkers[program->config.runtime];
	struct walk *walk;
	int status;

	if (program->state != PROBE_READY)
		return NULL;
	walk = prepare(&outside, program, tid);
	walk->registers = *registers;
	status = walker->begin(walk);
	for (u32 steps = 0; status == WALK_MORE && steps < WALK_MAX_STEPS; steps++)
		status = walker->step(walk);
	walk->result.status = status == WALK_MORE ? WALK_CUT : status;
	return &walk->result;
}
