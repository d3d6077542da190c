/* Puts the kernel's sums for each peer into the profile, but for those that blocked a thread. */
#include "collect/upstreams.h"

#include <string.h>

#include "common/text.h"

/* A long poll is held for this long at least, on no more connections than this. */
#define LEAST_POLL_NS (400 * NS_PER_MS)
#define MOST_POLLS 2

/* A younger request says nothing about who waits for it. */
#define LEAST_TELLING_NS (100 * NS_PER_MS)

/* A client that has waited for this long has been kept waiting. */
#define UNANSWERED_NS NS_PER_S

#define MOST_LISTED 6

/* How one peer has been waited for. Sums are over all processes, as blocking waits are sampled. */
struct blocking {
	bool holds_threads;
	u64 loops_blocked_ns, loops_asked_ns;
};

/* One process at one reading. */
struct serving {
	const char *unsited[MOST_LISTED + 1]; /* its peers with no known site, in order */
	bool has_more_unsited;
	bool listens;
	u64 longest_client_ns;
};

static void *entry_of(GHashTable *table, const void *key, size_t size)
{
	void *entry = g_hash_table_lookup(table, key);

	if (!entry)
		g_hash_table_insert(table, (void *)key, entry = g_malloc0(size));
	return entry;
}

struct route *route_of(struct collector *collector, const struct process *process,
		       const char *group)
{
	u64 key = hash_mix(hash_mix(0, (uintptr_t)process->data), (uintptr_t)group);

	return entry_of(collector->routes, GSIZE_TO_POINTER(key), sizeof(struct route));
}

static struct blocking *blocking_of(struct collector *collector, const char *group)
{
	return entry_of(collector->blocking, group, sizeof(struct blocking));
}

void note_blocking(struct collector *collector, const struct track *track, const char *group,
		   u64 ns)
{
	struct blocking *blocking = blocking_of(collector, group);

	if (track->info->loop || runtime_is_go(track->info->process->runtime))
		blocking->loops_blocked_ns += ns;
	else
		blocking->holds_threads = true;
}

static bool is_from_loop(const struct upstream *upstream)
{
	const struct thread *thread = upstream->thread;

	return upstream->sum.key.flags & UPSTREAM_FROM_LOOP ||
	       runtime_is_go(thread->process->runtime) ||
	       (upstream->sum.key.flags & UPSTREAM_CLIPPED && thread->loop_key);
}

/* A loop can use one peer in both ways, and then both are shown unless it mostly blocks. */
static bool is_shown_as_blocking(const struct blocking *blocking, const struct upstream *upstream)
{
	if (!is_from_loop(upstream))
		return blocking->holds_threads || blocking->loops_blocked_ns;
	return blocking->loops_blocked_ns &&
	       2 * blocking->loops_blocked_ns >= blocking->loops_asked_ns;
}

static bool keeps_client_waiting(const struct serving *serving, u64 length_ns)
{
	return serving->longest_client_ns >= length_ns / 2;
}

static void note_serving(struct collector *collector, struct serving *serving,
			 const struct upstream *upstream)
{
	/* A Unix socket keeps no times, and gives the greatest length. */
	if (upstream->sum.max_ns >= UNANSWERED_NS && upstream->sum.max_ns != UINT64_MAX)
		profile_add_tally(
			collector->profile,
			&(struct tally){ .thread =
						 track_of(collector, upstream->thread)->info->index,
					 .cause = unanswered_cause(),
					 .flags = TALLY_UNFINISHED,
					 .count = 1 });
	serving->listens |= upstream->sum.key.event == UPSTREAM_LISTENER;
	serving->longest_client_ns = MAX(serving->longest_client_ns, upstream->sum.max_ns);
}

static void note_unsited(struct serving *serving, const char *group)
{
	if (g_strv_contains(serving->unsited, group))
		return;
	for (int i = 0; i < MOST_LISTED && group; i++) {
		const char *listed = serving->unsited[i];

		if (!listed || strcmp(group, listed) < 0) {
			serving->unsited[i] = group;
			group = listed;
		}
	}
	serving->has_more_unsited |= !!group;
}

static void note_peer(struct collector *collector, struct serving *serving,
		      const struct upstream *upstream, const char *group)
{
	struct route *route = route_of(collector, upstream->thread->process, group);
	const struct upstream_sum *sum = &upstream->sum;

	if (upstream->sum.key.event == UPSTREAM_PENDING) {
		if (sum->max_ns >= LEAST_TELLING_NS)
			route->in_background = serving->listens && sum->count <= MOST_POLLS &&
					       !keeps_client_waiting(serving, sum->max_ns);
		return;
	}
	if (!route->sites)
		note_unsited(serving, group);
	if (is_from_loop(upstream))
		blocking_of(collector, group)->loops_asked_ns += sum->fresh_ns;
	if (!(upstream->sum.key.flags & (UPSTREAM_OPEN | UPSTREAM_ABANDONED)))
		route->longest_reply_ns = MAX(route->longest_reply_ns, sum->max_ns);
}

static enum silence silence_of(const struct route *route, const struct serving *serving,
			       const struct upstream *upstream)
{
	u64 length_ns = upstream->sum.max_ns;

	if (upstream->sum.key.flags & UPSTREAM_DOUBTFUL &&
	    length_ns > 2 * route->longest_reply_ns && !keeps_client_waiting(serving, length_ns))
		return SILENCE_AFTER_ACKNOWLEDGEMENT;
	if (route->in_background && upstream->sum.key.event == UPSTREAM_REQUEST &&
	    (length_ns >= LEAST_POLL_NS ||
	     upstream->sum.key.flags & (UPSTREAM_CLIPPED | UPSTREAM_OPEN)))
		return SILENCE_IN_BACKGROUND;
	return SILENCE_IS_WAIT;
}

static const char *doubt_of(const struct serving *serving)
{
	g_autofree char *list = g_strjoinv(", ", (char **)serving->unsited);

	if (!serving->unsited[1])
		return NULL;
	return text_interned("The site is ambiguous: goroutines there wait for one of %s%s.", list,
			     serving->has_more_unsited ? " or others" : "");
}

/* The kernel's figures are shared out between the sites that goroutines were seen at. */
static void add_by_site(struct collector *collector, const struct thread *thread,
			const GArray *sites, struct cause cause, const struct tally *whole)
{
	double all = 0;

	for_each_item(struct site, site, sites)
		all += site->weight;
	for_each_item(struct site, site, sites) {
		struct tally part = *whole;

		cause.stack = site->stack;
		part.cause = collector_cause(collector, thread, &cause);
		part.count *= site->weight / all;
		part.total_ns = (u64)((double)part.total_ns * site->weight / all);
		profile_add_tally(collector->profile, &part);
	}
}

static void add_waits(struct collector *collector, const struct serving *serving,
		      const struct upstream *upstream, struct cause cause)
{
	const struct route *route = route_of(collector, upstream->thread->process, cause.group);
	const struct upstream_sum *sum = &upstream->sum;
	struct tally tally = {
		.thread = track_of(collector, upstream->thread)->info->index,
		.bucket = bucket_of(sum->length_ns / sum->count),
		.flags = (upstream->sum.key.flags & UPSTREAM_OPEN ? TALLY_UNFINISHED : 0) |
			 (upstream->sum.key.flags & UPSTREAM_CLIPPED ? TALLY_CLIPPED : 0),
		.count = (double)sum->count,
		.total_ns = sum->fresh_ns,
		.max_ns = sum->max_ns,
	};

	classify_upstream(upstream, silence_of(route, serving, upstream), &cause);
	if (!route->sites) {
		route = route_of(collector, upstream->thread->process, NULL);
		if (route->sites && !cause.idleness)
			cause.reason = doubt_of(serving);
	}
	if (route->sites) {
		add_by_site(collector, upstream->thread, route->sites, cause, &tally);
	} else {
		tally.cause = cause_intern(&cause);
		profile_add_tally(collector->profile, &tally);
	}
}

static struct serving *serving_of(GHashTable *servings, const struct upstream *upstream)
{
	return entry_of(servings, upstream->thread->process, sizeof(struct serving));
}

static const struct cause *cause_of(GHashTable *causes, const struct peer *peer)
{
	struct cause *cause = entry_of(causes, peer, sizeof(*cause));

	if (!cause->group)
		*cause = peer_cause(peer);
	return cause;
}

void collect_upstreams(void *context, const GArray *upstreams)
{
	g_autoptr(GHashTable) servings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) causes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct collector *collector = context;

	for_each_item(struct upstream, upstream, upstreams)
		if (!upstream->peer)
			note_serving(collector, serving_of(servings, upstream), upstream);
	for_each_item(struct upstream, upstream, upstreams)
		if (upstream->peer)
			note_peer(collector, serving_of(servings, upstream), upstream,
				  cause_of(causes, upstream->peer)->group);
	for_each_item(struct upstream, upstream, upstreams) {
		const struct cause *cause;

		if (!upstream->peer || upstream->sum.key.event == UPSTREAM_PENDING)
			continue;
		cause = cause_of(causes, upstream->peer);
		if (!is_shown_as_blocking(blocking_of(collector, cause->group), upstream))
			add_waits(collector, serving_of(servings, upstream), upstream, *cause);
	}
}
