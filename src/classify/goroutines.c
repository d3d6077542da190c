/* The rules for a parked goroutine. The first row that fits decides. */
#include <string.h>

#include "classify/asynchronous.h"
#include "classify/variants.h"
#include "profile/terms.h"

#define KIND(name) (1U << GOROUTINE_##name)
#define RECEIVING (KIND(CHANNEL) | KIND(SELECT) | KIND(COND))

enum trait {
	OF_RUNTIME = 1 << 0,
	OF_LIBRARY = 1 << 1, /* it runs none of the application's code */
	OUTERMOST = 1 << 2,  /* it waits in the function that it was started for */
	ACCEPTING = 1 << 3,
	WRITING = 1 << 4,
	ON_PIPE = 1 << 5,
	ASKING = 1 << 6,  /* on its own socket, for a reply that the kernel is timing */
	CALLING = 1 << 7, /* for a reply that another goroutine reads */
	SERVING = 1 << 8, /* a request */
	SENDING = 1 << 9,
	RANGING = 1 << 10, /* over a channel, until that is closed */
	IN_SQL_POOL = 1 << 11,
	DIALLING = 1 << 12,
	KEEPING = 1 << 13, /* an HTTP/1 connection, between requests or beside a handler */
	POOLING = 1 << 14, /* an HTTP/1 connection to another server */
};

/* The end of a function's name. */
static const struct {
	const char *function;
	enum trait trait;
} signs[] = {
	{ "runtime.chansend", SENDING },
	{ "runtime.chanrecv2", RANGING },
	{ "net/http.(*Transport).roundTrip", CALLING },
	{ "ClientConn).RoundTrip", CALLING },
	{ "ClientConn).roundTrip", CALLING },
	{ "grpc.(*ClientConn).Invoke", CALLING },
	{ "grpc.invoke", CALLING },
	{ "net.(*Resolver).lookupIPAddr", CALLING },
	{ "net.(*Resolver).goLookupIPCNAMEOrder", CALLING },
	{ "net.(*netFD).connect", DIALLING },
	{ "net/http.(*conn).serve", KEEPING },
	{ "net/http.(*connReader).backgroundRead", KEEPING },
	{ "net/http.(*persistConn).readLoop", POOLING },
	{ GO_HANDLER, SERVING },
	{ "grpc.(*Server).processUnaryRPC", SERVING },
	{ "database/sql.(*DB).conn", IN_SQL_POOL },
};

#define IDLE(reason) IDLE_RUNTIME, reason
#define READS CLASS_NETWORK, "reading", "a connection"
#define SLEEPS CLASS_SLEEP, "sleeping on", "a timer"
#define SENDS CLASS_LOCK, "sending to", "a full channel"
#define RECEIVES CLASS_LOCK, "receiving from", "a channel"
#define SELECTS CLASS_LOCK, "waiting in", "a select"
#define JOINS CLASS_LOCK, "waiting for", "a WaitGroup"
#define AWAITS CLASS_LOCK, "waiting on", "a condition"

/* IDLE_PARKED leaves it to the analysis, which sees whether such goroutines ever move. */
// clang-format off
static const struct rule {
	u32 kinds, traits; /* any of the kinds, and all of the traits */
	enum wait_class class;
	const char *action, *resource;
	enum idleness idleness;
	const char *reason;
} rules[] = {
	{ ~0U, OF_RUNTIME, CLASS_OTHER, "waiting in", "the Go runtime",
	  IDLE("one of the runtime's own goroutines") },
	{ KIND(MUTEX), 0, CLASS_LOCK, "waiting for", GROUP_OF_MUTEXES },

	{ KIND(NETWORK), ACCEPTING, CLASS_NETWORK, "accepting on", "a listener",
	  IDLE_ALWAYS, "waiting for a connection" },
	{ KIND(NETWORK), ON_PIPE | WRITING, CLASS_PIPE, "writing to", "a full pipe" },
	{ KIND(NETWORK), ON_PIPE | OF_LIBRARY, CLASS_PIPE, ACTION_READS, "a pipe",
	  IDLE("a library's own goroutine") },
	{ KIND(NETWORK), ON_PIPE, CLASS_PIPE, ACTION_READS, "a pipe", IDLE_PARKED },
	{ KIND(NETWORK), WRITING, CLASS_NETWORK, "sending to", "a full connection" },
	{ KIND(NETWORK), SERVING, READS, IDLE_PARKED },
	{ KIND(NETWORK), KEEPING, READS, IDLE(REASON_KEEPS_CONNECTION) },
	{ KIND(NETWORK), POOLING, READS, IDLE(REASON_POOLS_CONNECTION) },
	{ KIND(NETWORK), 0, READS, IDLE("no request is outstanding on its connection") },

	{ KIND(SELECT), IN_SQL_POOL, CLASS_LOCK, "waiting for", GROUP_OF_SQL_POOLS },
	{ KIND(SLEEP), OF_LIBRARY, SLEEPS, IDLE("a library's own goroutine") },
	{ KIND(SLEEP), SERVING, SLEEPS },
	{ KIND(SLEEP), 0, SLEEPS, IDLE_PARKED },
	{ ~0U, OF_LIBRARY, CLASS_LOCK, "waiting on", "a channel or the like",
	  IDLE("a library's own goroutine") },
	{ KIND(WAIT_GROUP), SERVING, JOINS },
	{ KIND(WAIT_GROUP), 0, JOINS, IDLE_PARKED },
	{ KIND(CHANNEL), SENDING | SERVING, SENDS },
	{ KIND(CHANNEL), SENDING, SENDS, IDLE_PARKED },
	{ KIND(CHANNEL), SERVING, RECEIVES },
	{ KIND(CHANNEL), RANGING, RECEIVES, IDLE("waiting for work") },
	{ KIND(CHANNEL), OUTERMOST, RECEIVES, IDLE_PARKED, "waiting for work" },
	{ KIND(CHANNEL), 0, RECEIVES, IDLE_PARKED },
	{ KIND(SELECT), SERVING, SELECTS, IDLE_PARKED },
	{ KIND(SELECT), OUTERMOST, SELECTS, IDLE("waiting for work") },
	{ KIND(SELECT), 0, SELECTS, IDLE_PARKED },
	{ KIND(COND), SERVING, AWAITS },
	{ KIND(COND), 0, AWAITS, IDLE_PARKED, "waiting for work" },
	{ ~0U, 0, CLASS_OTHER, "waiting in", "the Go runtime", IDLE_PARKED },
};
// clang-format on

/* `go func() { work() }()` is started for `work`. */
static bool only_starts(const char *function)
{
	return strstr(function, ".func") || strstr(function, ".gowrap");
}

static u32 traits_of_stack(const struct stack *stack)
{
	u32 traits = OF_LIBRARY, own_frames = 0;

	for (u32 i = stack->depth; i--;) {
		const struct frame *frame = stack->frames[i];

		if (!frame->function)
			continue;
		for (size_t row = 0; row < G_N_ELEMENTS(signs); row++)
			if (g_str_has_suffix(frame->function, signs[row].function))
				traits |= signs[row].trait;
		if (frame->role != ROLE_APPLICATION)
			continue;
		traits &= ~OF_LIBRARY;
		own_frames += own_frames || !only_starts(frame->function);
	}
	return traits | (own_frames <= 1 ? OUTERMOST : 0);
}

static u32 traits_of(const struct parked *parked)
{
	static GHashTable *by_stack;
	const struct goroutine *goroutine = &parked->goroutine;
	void *known;

	by_stack = by_stack ?: g_hash_table_new(NULL, NULL);
	if (!g_hash_table_lookup_extended(by_stack, goroutine->stack, NULL, &known)) {
		known = GUINT_TO_POINTER(traits_of_stack(goroutine->stack));
		g_hash_table_insert(by_stack, (void *)goroutine->stack, known);
	}
	return GPOINTER_TO_UINT(known) | (goroutine->of_runtime ? OF_RUNTIME : 0) |
	       (goroutine->accepting ? ACCEPTING : 0) | (goroutine->writing ? WRITING : 0) |
	       (parked->is_pipe ? ON_PIPE : 0) | (parked->awaits_reply ? ASKING : 0);
}

enum goroutine_part classify_goroutine(const struct parked *parked, struct cause *cause)
{
	const struct goroutine *goroutine = &parked->goroutine;
	u32 traits = traits_of(parked), kind = 1U << goroutine->kind;
	const struct rule *rule = rules;
	g_autofree char *mutex = NULL;

	/* A full connection is the goroutine's own wait, and one that is being made is not. */
	if ((traits & ASKING && (!(traits & WRITING) || traits & DIALLING)) ||
	    (traits & CALLING && kind & RECEIVING))
		return traits & OF_LIBRARY ? PART_NONE : PART_SITE;
	while (!(rule->kinds & kind) || (rule->traits & traits) != rule->traits)
		rule++;
	*cause = (struct cause){
		.class = rule->class,
		.idleness = rule->idleness,
		.asynchronous = true,
		.reason = intern(rule->reason),
		.action = intern(rule->action),
		.stack = goroutine->stack,
	};
	if (goroutine->mutex && !rule->idleness)
		mutex = g_strdup_printf("%s (%#" G_GINT64_MODIFIER "x)", rule->resource,
					goroutine->mutex);
	if (parked->peer && !rule->idleness && rule->class == CLASS_NETWORK) {
		struct cause peer = peer_cause(parked->peer);

		variants_name(cause, peer.resource, peer.group);
		return PART_WAIT;
	}
	variants_name(cause, mutex ?: rule->resource, rule->resource);
	return PART_WAIT;
}
