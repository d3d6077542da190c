/* Makes one finding of a peer's connects, replies and silences, and says how it is made up. */
#include <math.h>

#include "analysis/steps.h"
#include "common/text.h"
#include "profile/terms.h"

#define LONG_POLL_NS NS_PER_S
#define LONG_POLL_SHARE 0.9
#define MOST_LONG_POLLS 2

struct peer_sums {
	u64 connect_ns, request_ns;
	double connects, replies, unanswered;
	bool is_one_way;
};

static void add_portion(struct peer_sums *sums, const struct portion *portion)
{
	const struct cause *cause = portion->cause;

	sums->is_one_way |= !g_strcmp0(cause->reason, REASON_ONE_WAY);
	if (cause->idleness)
		return;
	*(is_connect(cause) ? &sums->connect_ns : &sums->request_ns) += portion->total_ns;
	if (!is_answered(cause))
		sums->unanswered += portion->count;
	else
		*(is_connect(cause) ? &sums->connects : &sums->replies) += portion->count;
}

void settle_upstreams(struct workings *workings)
{
	g_autoptr(GHashTable) peers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const GPtrArray *portions = workings->analysis->portions;

	for_each_pointer(struct portion, portion, portions) {
		void *group = (void *)portion->cause->group;

		if (!is_upstream(portion->cause))
			continue;
		if (!g_hash_table_contains(peers, group))
			g_hash_table_insert(peers, group, g_new0(struct peer_sums, 1));
		add_portion(g_hash_table_lookup(peers, group), portion);
	}
	for_each_pointer(struct portion, portion, portions) {
		const struct cause *cause = portion->cause;
		const struct peer_sums *sums = g_hash_table_lookup(peers, cause->group);

		if (!is_upstream(cause) || cause->idleness)
			continue;
		/* Only a second send shows that the silence after the first was no wait. */
		if (sums->is_one_way && sums->replies == 0 && !is_connect(cause))
			portion->idle_reason = intern(REASON_ONE_WAY);
		else
			portion->uncounted =
				is_connect(cause) != (sums->connect_ns > sums->request_ns);
	}
}

/* The kernel's sums can hold a quick connect from before the thread was first seen to block. */
void drop_blocking_peers(struct analysis *analysis)
{
	g_autoptr(GHashTable) blocked_ns = g_hash_table_new(NULL, NULL);
	guint kept = 0;

	for_each_pointer(struct finding, finding, analysis->findings)
		if (finding->cause->class == CLASS_NETWORK && !finding->cause->asynchronous)
			g_hash_table_insert(
				blocked_ns, (void *)finding->cause->group,
				GSIZE_TO_POINTER(finding->total_ns +
						 GPOINTER_TO_SIZE(g_hash_table_lookup(
							 blocked_ns, finding->cause->group))));
	for_each_pointer(struct finding, finding, analysis->findings)
		if (!is_upstream(finding->cause) ||
		    (double)finding->total_ns >=
			    SIGNIFICANT_SHARE * (double)GPOINTER_TO_SIZE(g_hash_table_lookup(
							blocked_ns, finding->cause->group)))
			analysis->findings->pdata[kept++] = finding;
	g_ptr_array_set_size(analysis->findings, (gint)kept);
}

/*
 * A client that asks two peers without a pause keeps each waiting all the time. So a peer's time
 * counts for less by how much faster it answers than the slowest.
 */
void rank_upstreams(const struct analysis *analysis)
{
	u64 slowest_ns = 0;

	for_each_pointer(struct finding, finding, analysis->findings)
		if (is_upstream(finding->cause) && finding->significant)
			slowest_ns = MAX(slowest_ns, finding->p50_ns);
	for_each_pointer(struct finding, finding, analysis->findings)
		if (is_upstream(finding->cause) && finding->significant)
			finding->rank_ns = (u64)((double)finding->total_ns *
						 sqrt(fraction_of((double)finding->p50_ns,
								  (double)slowest_ns)));
}

/* A peer that holds one or two requests for long is slow, or has been asked to: nothing tells. */
bool may_be_long_poll(const struct finding *finding)
{
	return is_upstream(finding->cause) && !is_connect(finding->cause) &&
	       finding->share > LONG_POLL_SHARE && finding->share < MOST_LONG_POLLS + 0.5 &&
	       finding->p50_ns >= LONG_POLL_NS;
}

char *upstream_detail(const struct finding *finding)
{
	struct peer_sums sums = { 0 };
	GString *text = g_string_new(NULL);

	for_each_pointer(struct portion, portion, finding->portions)
		if (is_upstream(portion->cause))
			add_portion(&sums, portion);
	g_string_printf(text, "%s answered, %s unanswered", text_count(sums.replies).text,
			text_count(sums.unanswered).text);
	if (sums.connect_ns)
		g_string_append_printf(text, "; %s connecting, for %s connection%s",
				       text_duration(sums.connect_ns).text,
				       text_count(sums.connects).text, text_plural(sums.connects));
	g_string_append_c(text, '.');
	/* What a cause that is not idle has for a reason is a doubt about its site. */
	if (finding->cause->reason)
		g_string_append_printf(text, " %s", finding->cause->reason);
	return g_string_free(text, FALSE);
}
