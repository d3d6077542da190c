/*
 * A goroutine's state is read, then its stack, then its state again: it counts only if the two
 * agree. Each of those is one system call for a whole batch of goroutines.
 */
#include "runtimes/goroutines.h"

#include "common/memory.h"
#include "runtimes/goroutine_wait.h"

#include <string.h>

/* Small, so that few goroutines have time to wake between the two readings. */
#define BATCH 32
#define MAX_G_BYTES 512
#define MAX_STACK_BYTES (64 * UINT64_C(1024))
#define MAX_GOROUTINES (UINT64_C(1) << 26)
/* Bounds the memory of waits: 80 bytes each, and the table. */
#define MAX_REMEMBERED (1u << 17)

enum {
	STATUS_RUNNABLE = 1,
	STATUS_RUNNING = 2,
	STATUS_SYSTEM_CALL = 3,
	STATUS_WAITING = 4,
	STATUS_COPYING_STACK = 8,
	STATUS_PREEMPTED = 9,
	STATUS_LEAKED = 10,
	STATUS_SCANNED_FLAG = 0x1000,
};

/* What tells one wait of a goroutine from the next. It has no padding. */
struct state {
	u64 id, pc;
	u64 depth; /* not the stack pointer, since the collector moves a parked stack */
	u32 status, switches;
};

struct known_wait {
	struct state state;
	struct goroutine goroutine;
};

/* One goroutine of a batch. */
struct reading {
	u64 g, sp;
	struct state state;
	const u8 *stack; /* NULL unless it is to be unwound */
};

struct slice {
	u64 address, length;
};

struct goroutines {
	struct program *program;
	const struct go_config *go;
	u32 g_bytes;	   /* how much of a runtime.g holds all that is needed */
	GHashTable *waits; /* by the address of runtime.g, which Go reuses and never frees */
	GByteArray *stacks;
	GRand *random;
	bool knows_all; /* the last sample left none out */
};

struct goroutines *goroutines_open(struct program *program)
{
	const struct go_config *go = go_config_of(program);
	u64 last = MAX(MAX(go->g_sched, go->g_status), MAX(go->g_id, go->g_switches));
	struct goroutines *goroutines;

	if (program->runtime != &go_runtime || program->state != PROBE_READY ||
	    last + sizeof(struct go_position) > MAX_G_BYTES)
		return NULL;
	goroutines = g_new0(struct goroutines, 1);
	goroutines->program = program;
	goroutines->go = go;
	goroutines->g_bytes = last + sizeof(struct go_position);
	goroutines->waits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	goroutines->stacks = g_byte_array_new();
	goroutines->random = g_rand_new();
	return goroutines;
}

void goroutines_free(struct goroutines *goroutines)
{
	if (!goroutines)
		return;
	g_hash_table_destroy(goroutines->waits);
	g_byte_array_unref(goroutines->stacks);
	g_rand_free(goroutines->random);
	g_free(goroutines);
}

static void parse_g(const struct go_config *go, const u8 *bytes, struct reading *reading)
{
	struct state *state = &reading->state;
	struct go_position saved;
	struct go_bounds bounds;

	memcpy(&bounds, bytes, sizeof(bounds));
	memcpy(&saved, bytes + go->g_sched, sizeof(saved));
	memcpy(&state->id, bytes + go->g_id, sizeof(state->id));
	memcpy(&state->status, bytes + go->g_status, sizeof(state->status));
	state->status &= ~STATUS_SCANNED_FLAG;
	state->switches = bytes[go->g_switches];
	state->pc = saved.pc;
	state->depth = go_holds(&bounds, saved.sp) ? bounds.high - saved.sp : 0;
	reading->sp = saved.sp;
}

/* Reads the state of each, or only of those with a stack. A g that cannot be read is zeros. */
static void read_states(struct goroutines *goroutines, struct reading *batch, u32 count,
			bool with_stack)
{
	u8 bytes[BATCH * MAX_G_BYTES];
	struct iovec pieces[BATCH];
	u32 wanted = 0;

	for (u32 i = 0; i < count; i++)
		if (!with_stack || batch[i].stack)
			pieces[wanted++] = memory_piece(batch[i].g, goroutines->g_bytes);
	memory_gather(goroutines->program->pid, pieces, wanted, bytes);
	for (u32 i = 0, next = 0; i < count; i++)
		if (!with_stack || batch[i].stack)
			parse_g(goroutines->go, bytes + (size_t)next++ * goroutines->g_bytes,
				&batch[i]);
}

static bool is_parked(const struct state *state)
{
	return (state->status == STATUS_WAITING || state->status == STATUS_LEAKED) && state->depth;
}

static struct known_wait *known_wait(struct goroutines *goroutines, const struct reading *reading)
{
	struct known_wait *known =
		g_hash_table_lookup(goroutines->waits, GSIZE_TO_POINTER(reading->g));

	return known && !memcmp(&known->state, &reading->state, sizeof(known->state)) ? known
										      : NULL;
}

static size_t stack_bytes(const struct reading *reading)
{
	return MIN(reading->state.depth, MAX_STACK_BYTES);
}

/* Copies the stacks of those in a wait that is not yet known. */
static void read_stacks(struct goroutines *goroutines, struct reading *batch, u32 count)
{
	struct reading *unknown[BATCH];
	struct iovec pieces[BATCH];
	size_t size = 0;
	u32 wanted = 0;

	for (u32 i = 0; i < count; i++) {
		if (!is_parked(&batch[i].state) || known_wait(goroutines, &batch[i]))
			continue;
		unknown[wanted] = &batch[i];
		pieces[wanted++] = memory_piece(batch[i].sp, stack_bytes(&batch[i]));
		size += stack_bytes(&batch[i]);
	}
	g_byte_array_set_size(goroutines->stacks, size);
	memory_gather(goroutines->program->pid, pieces, wanted, goroutines->stacks->data);
	size = 0;
	for (u32 i = 0; i < wanted; size += pieces[i++].iov_len)
		unknown[i]->stack = goroutines->stacks->data + size;
}

static bool learn_wait(struct goroutines *goroutines, const struct reading *reading,
		       struct goroutine *goroutine)
{
	gpointer key = GSIZE_TO_POINTER(reading->g);
	struct known_wait known = { reading->state, *goroutine };
	struct user_stack stack = {
		.registers =
			go_registers_at((struct go_position){ reading->sp, reading->state.pc }),
		.address = reading->sp,
		.bytes = reading->stack,
		.size = stack_bytes(reading),
		.cut = reading->state.depth > MAX_STACK_BYTES,
	};

	if (!goroutine_describe_wait(goroutines->program, reading->g, &stack, &known.goroutine))
		return false;
	*goroutine = known.goroutine;
	known.goroutine.same_wait = true;
	known.goroutine.has_moved = false;
	if (g_hash_table_size(goroutines->waits) < MAX_REMEMBERED)
		g_hash_table_insert(goroutines->waits, key, g_memdup2(&known, sizeof(known)));
	return true;
}

/* False for a goroutine that has finished or not begun. */
static bool describe(struct goroutines *goroutines, const struct reading *reading,
		     const struct reading *again, struct goroutine *goroutine)
{
	const struct known_wait *known = known_wait(goroutines, reading);
	bool was_read;

	if (known) {
		*goroutine = known->goroutine;
		return true;
	}
	was_read = g_hash_table_remove(goroutines->waits, GSIZE_TO_POINTER(reading->g));
	*goroutine = (struct goroutine){ .id = reading->state.id,
					 .kind = GOROUTINE_RUNNABLE,
					 .descriptor = -1,
					 .has_moved = was_read || goroutines->knows_all };
	switch (reading->state.status) {
	case STATUS_WAITING:
	case STATUS_LEAKED:
		if (reading->stack && again->sp == reading->sp &&
		    !memcmp(&again->state, &reading->state, sizeof(again->state)))
			learn_wait(goroutines, reading, goroutine);
		return true;
	case STATUS_RUNNING:
	case STATUS_SYSTEM_CALL:
	case STATUS_COPYING_STACK:
		goroutine->kind = GOROUTINE_RUNNING;
		return true;
	default:
		return reading->state.status == STATUS_RUNNABLE ||
		       reading->state.status == STATUS_PREEMPTED;
	}
}

static void read_batch(struct goroutines *goroutines, const u64 *addresses, u32 count, GArray *out)
{
	struct reading batch[BATCH], again[BATCH];
	struct goroutine goroutine;

	for (u32 i = 0; i < count; i++)
		batch[i] = (struct reading){ .g = addresses[i] };
	read_states(goroutines, batch, count, false);
	read_stacks(goroutines, batch, count);
	memcpy(again, batch, count * sizeof(*batch));
	read_states(goroutines, again, count, true);
	for (u32 i = 0; i < count; i++)
		if (describe(goroutines, &batch[i], &again[i], &goroutine))
			g_array_append_val(out, goroutine);
}

/*
 * One from each of `count` parts of the list, starting anywhere. Every goroutine has the same
 * chance, none is drawn twice, and groups that were started together are sampled in proportion.
 */
static void draw(struct goroutines *goroutines, struct slice all, u32 count, u64 *addresses)
{
	g_autofree struct iovec *pieces = g_new(struct iovec, count);
	u64 start = g_rand_int_range(goroutines->random, 0, (s32)all.length);

	for (u64 i = 0; i < count; i++) {
		u64 first = i * all.length / count, end = (i + 1) * all.length / count;
		u64 index = (start + g_rand_int_range(goroutines->random, (s32)first, (s32)end)) %
			    all.length;

		pieces[i] = memory_piece(all.address + index * sizeof(u64), sizeof(u64));
	}
	memory_gather(goroutines->program->pid, pieces, count, addresses);
}

/* Go stores a longer list's address before its length, so the length is read first. */
static bool read_list(const struct goroutines *goroutines, struct slice *all)
{
	pid_t pid = goroutines->program->pid;
	u64 allgs = goroutines->go->allgs;

	return memory_read(pid, allgs + sizeof(u64), &all->length, sizeof(all->length)) &&
	       memory_read(pid, allgs, &all->address, sizeof(all->address)) &&
	       all->length <= MAX_GOROUTINES;
}

bool goroutines_sample(struct goroutines *goroutines, u32 most, GArray *out, u32 *total)
{
	g_autofree u64 *addresses = NULL;
	struct slice all;
	u32 count;

	if (!read_list(goroutines, &all))
		return false;
	*total = all.length;
	count = MIN(most, all.length);
	addresses = g_new(u64, count);
	if (count < all.length)
		draw(goroutines, all, count, addresses);
	else if (!memory_read(goroutines->program->pid, all.address, addresses,
			      count * sizeof(u64)))
		return false;
	for (u32 done = 0; done < count; done += BATCH)
		read_batch(goroutines, addresses + done, MIN(BATCH, count - done), out);
	goroutines->knows_all = count == all.length;
	return true;
}
