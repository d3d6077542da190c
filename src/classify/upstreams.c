#include "classify/asynchronous.h"

#include "classify/resources.h"
#include "classify/variants.h"
#include "profile/terms.h"

struct cause peer_cause(const struct peer *peer)
{
	g_autoptr(GString) address = g_string_new(NULL);
	g_autofree char *named = NULL;
	struct cause cause = {
		.class = CLASS_NETWORK,
		.asynchronous = true,
		.action = intern("waiting for a reply from"),
		.stack = stack_intern(NULL, 0),
	};

	append_address(address, &peer->socket);
	if (peer->name)
		named = g_strdup_printf("%s (%s)", address->str, peer->name);
	variants_name(&cause, named ?: address->str, address->str);
	return cause;
}

const struct cause *unanswered_cause(void)
{
	return cause_intern(&(struct cause){
		.class = CLASS_OTHER,
		.idleness = IDLE_RUNTIME,
		.asynchronous = true,
		.reason = intern("the wait is a client's"),
		.action = intern("waiting for"),
		.resource = intern(GROUP_OF_UNANSWERED),
		.group = intern(GROUP_OF_UNANSWERED),
		.stack = stack_intern(NULL, 0),
	});
}

void classify_upstream(const struct upstream *upstream, enum silence silence, struct cause *cause)
{
	static const char *const reasons[] = {
		[SILENCE_AFTER_ACKNOWLEDGEMENT] = "what it sent last may have expected no reply",
		[SILENCE_IN_BACKGROUND] = "no client waits meanwhile, as in a long poll",
	};
	const struct upstream_key *key = &upstream->sum.key;

	cause->call = intern(key->event == UPSTREAM_CONNECT ? CALL_OF_CONNECT : CALL_OF_REQUEST);
	if (key->event == UPSTREAM_CONNECT)
		cause->action = intern("connecting to");
	if (!(key->flags & (UPSTREAM_OPEN | UPSTREAM_ABANDONED)))
		cause->waker_kind = WAKER_DEVICE;
	if (silence || key->event == UPSTREAM_ONE_WAY) {
		cause->idleness = IDLE_RUNTIME;
		cause->reason =
			intern(key->event == UPSTREAM_ONE_WAY ? REASON_ONE_WAY : reasons[silence]);
	}
}
