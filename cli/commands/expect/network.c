/* --no-network. An attempt counts even if it fails, or the test would pass on a
 * machine that is offline. Making a socket does not: runtimes probe for IPv6 so. */
#include "cli/commands/expect/assertion.h"

#include <arpa/inet.h>
#include <strings.h>

static void prepare(struct assertion *assertion)
{
	struct call_set calls = call_set_parse(NULL, "@net");
	question_need_calls(&assertion->question, &calls, LEVEL_ALWAYS);
	/* The connection may have been made outside the scope, and only used inside it. */
	if (assertion->question.filter.kinds)
		question_need_effects(&assertion->question, EFFECTS(READ) | EFFECTS(WRITE));
	assertion->expected = copy_string("no use of a network socket, and no look-up of a host");
}

static bool is_network_family(int family)
{
	return family != AF_UNSPEC && family != AF_UNIX && family != AF_NETLINK &&
	       family != AF_ALG && family != AF_KEY;
}

static bool uses_network_socket(const struct call *call)
{
	struct text address = fields_text(call->fields, FIELD_SOCKET_ADDRESS);
	sa_family_t family = AF_UNSPEC;
	if (address.size >= sizeof family)
		memcpy(&family, address.bytes, sizeof family);
	if (is_network_family(family))
		return true;
	bool moves_data = call->effect == EFFECT_READ || call->effect == EFFECT_WRITE ||
			  call->effect == EFFECT_COPY;
	if (!moves_data && call->effect != EFFECT_CONNECT && call->effect != EFFECT_ACCEPT &&
	    !call_is(call->id, TRAIT_LISTENS))
		return false;
	return (call->opening && is_network_family(call->opening->domain)) ||
	       (call->to_opening && is_network_family(call->to_opening->domain));
}

/* The queries are made inside libc, unseen, so every name that may need one counts. */
static bool may_ask_a_server(const char *host)
{
	struct in6_addr address;
	return *host && strcasecmp(host, "localhost") != 0 &&
	       inet_pton(AF_INET, host, &address) != 1 && inet_pton(AF_INET6, host, &address) != 1;
}

static void see_look_up(struct assertion *assertion, const struct call *call)
{
	struct table *hosts = assertion->state;
	struct text name = fields_text(call->fields, FIELD_NAME);
	char **host = (char **)table_slot_bytes(hosts, name.bytes, name.size);
	if (!*host)
		*host = copy_bytes(name.bytes, name.size);
	/* A call that never returned has no name, but only a query takes that long. */
	if (call->outcome == OUTCOME_RETURNED && !may_ask_a_server(*host))
		return;
	struct occurrence occurrence = occurrence_of_call(call);
	occurrence.path = *host;
	assertion_note(assertion, occurrence, 0);
}

static void on_call(struct assertion *assertion, const struct call *call)
{
	if (!filter_caller(&assertion->question.filter, call))
		return;
	if (call->effect == EFFECT_RESOLVE)
		see_look_up(assertion, call);
	else if (uses_network_socket(call))
		assertion_note(assertion, occurrence_of_call(call), 0);
}

static void judge(struct assertion *assertion, const struct replay *replay)
{
	(void)replay;
	assertion->found =
		copy_string(COUNTED(assertion_judge_offences(assertion), "network call").text);
}

const struct assertion_kind network_kind = {
	.name = "no-network",
	.filters = BY_THREAD | BY_PROCESS | BY_TIME,
	.state_size = sizeof(struct table),
	.prepare = prepare,
	.call = on_call,
	.judge = judge,
};
