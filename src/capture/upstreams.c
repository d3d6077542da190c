#include "capture/upstreams.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/socket.h>
#include <time.h>

#include "capture/listeners.h"
#include "common/clock.h"
#include "common/text.h"

#define MOST_PEERS 4096

/* The kernel starts to push connections out a little before their table is full. */
#define CROWDED_CONNECTIONS (MAX_CONNECTIONS - MAX_CONNECTIONS / 8)

void upstreams_init(struct upstreams *upstreams, struct parties *parties)
{
	upstreams->parties = parties;
	upstreams->peers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static struct hooks *hooks_of(const struct upstreams *upstreams)
{
	return upstreams->parties->tasks->hooks;
}

static const struct peer *peer_of(struct upstreams *upstreams, u64 hash, pid_t pid)
{
	struct peer *peer = g_hash_table_lookup(upstreams->peers, GSIZE_TO_POINTER(hash));
	struct parties *parties = upstreams->parties;
	struct file_record socket;
	pid_t owner;

	if (peer || bpf_map_lookup_elem(hooks_of(upstreams)->peers_fd, &hash, &socket))
		return peer;
	owner = (pid_t)socket.peer_pid;
	if (socket.family != AF_UNIX && parties->search_ns < SEARCH_BUDGET_NS) {
		u64 start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		owner = listener_owner(pid, &socket);
		parties->search_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	peer = g_new(struct peer, 1);
	*peer = (struct peer){ socket, party_of(parties, owner).name };
	g_hash_table_insert(upstreams->peers, GSIZE_TO_POINTER(hash), peer);
	return peer;
}

const struct peer *upstreams_peer_of(struct upstreams *upstreams, u64 inode, pid_t pid,
				     bool *awaits_reply)
{
	struct connection connection;

	if (bpf_map_lookup_elem(hooks_of(upstreams)->connections_fd, &inode, &connection) ||
	    !connection.peer)
		return NULL;
	*awaits_reply = connection.sent_at;
	return peer_of(upstreams, connection.peer, pid);
}

int upstreams_seed(struct upstreams *upstreams)
{
	struct hooks *hooks = hooks_of(upstreams);
	struct timespec tick;

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	*hooks->sweep = (struct sweep_controls){ .now = clock_now(),
						 .tick_ns = tick.tv_nsec,
						 .is_first = true };
	return hooks_sweep(hooks);
}

/* A request can outlast the thread that sent it. */
static struct thread *sender_of(const struct tasks *tasks, const struct upstream *upstream)
{
	struct thread *thread =
		g_hash_table_lookup(tasks->threads, GUINT_TO_POINTER(upstream->sum.thread));
	struct thread *first = tasks_thread_of_tid(tasks, (pid_t)upstream->sum.key.pid);

	return thread && (!thread->exited_at || !first) ? thread : first;
}

static void note_overflow(const struct upstreams *upstreams, int limit, const char *what)
{
	const struct capture_sink *sink = upstreams->parties->tasks->sink;

	sink->notice(sink->context,
		     text_interned("Requests are timed for about %d %s at once, and the target "
				   "has more, so some upstream time is missing.",
				   limit, what));
}

static void take_sums(struct upstreams *upstreams, int table, GArray *out)
{
	g_autofree u64 *hashes = g_new(u64, MAX_UPSTREAM_SUMS);
	g_autofree struct upstream_sum *sums = g_new(struct upstream_sum, MAX_UPSTREAM_SUMS);
	u32 count = MAX_UPSTREAM_SUMS, position;

	/* It ends with ENOENT, and with the count of what it took. */
	if (bpf_map_lookup_and_delete_batch(table, NULL, &position, hashes, sums, &count, NULL) &&
	    errno != ENOENT)
		return;
	for (u32 i = 0; i < count; i++) {
		const struct upstream_key *key = &sums[i].key;
		struct upstream upstream = { .sum = sums[i] };

		upstream.thread = sender_of(upstreams->parties->tasks, &upstream);
		if (key->peer)
			upstream.peer = peer_of(upstreams, key->peer, (pid_t)key->pid);
		if (key->peer && !upstream.peer)
			note_overflow(upstreams, MAX_PEERS, "peers");
		if (upstream.thread && sums[i].count && (upstream.peer || !key->peer))
			g_array_append_val(out, upstream);
	}
}

void upstreams_read(struct upstreams *upstreams, u64 now, u64 sent_before)
{
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct upstream));
	const struct capture_sink *sink = upstreams->parties->tasks->sink;
	struct hooks *hooks = hooks_of(upstreams);
	u32 side = hooks->sweep->side;

	if (g_hash_table_size(upstreams->peers) > MOST_PEERS)
		g_hash_table_remove_all(upstreams->peers);
	hooks->sweep->now = now;
	hooks->sweep->sent_before = sent_before;
	hooks->sweep->is_first = false;
	hooks->sweep->connections = 0;
	hooks_sweep(hooks);
	if (hooks->sweep->connections > CROWDED_CONNECTIONS)
		note_overflow(upstreams, MAX_CONNECTIONS, "connections");
	hooks->sweep->side = !side;
	take_sums(upstreams, hooks->sums_fds[side], all);
	sink->upstreams(sink->context, all);
}
