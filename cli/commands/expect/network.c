/* --no-network and --network-only. An attempt counts even if it fails, or the test would pass
 * on a machine that is offline. Making a socket does not: runtimes probe for IPv6 so. */
#include "cli/base/addresses.h"
#include "cli/commands/expect/assertion.h"
#include "cli/replay/host_names.h"

#include <strings.h>
#include <sys/socket.h>

enum { DNS_PORT = 53 };

/* Under --audit, a call made inside another. Whether it counts depends on that one, which
 * ends later: in a look-up, libc connects to sort the answers, and asks a name server. */
struct inner_call {
	struct occurrence occurrence;
	int depth;
	bool asks_server;
};

struct network {
	struct glob allowed;
	/* One copy of each name and address that an occurrence shows. */
	struct table texts;
	/* By the index of a socket's name. */
	struct decisions allowed_sockets;
	/* As keys: those who have sent a datagram to a server that is allowed. */
	struct table clients;
	/* Allowed names whose look-ups did not say what they found. */
	struct strings blind_names;
	/* struct inner_call, by the index of its thread. */
	struct table inner_calls;
	/* For given_opening(); and as keys, the inodes of those that may reach the network. */
	struct table listers, given_sockets;
};

static void need_calls(struct assertion *assertion)
{
	struct call_set calls = call_set_parse(NULL, "@net");
	question_need_calls(&assertion->question, &calls, LEVEL_ALWAYS);
	/* The connection may have been made outside the scope, and only used inside it. */
	if (assertion->question.filter.kinds)
		question_need_effects(&assertion->question, EFFECTS(READ) | EFFECTS(WRITE));
	assertion->question.subject = SUBJECT_NETWORK;
	assertion->question.effects = EFFECTS(CONNECT) | EFFECTS(BIND) | EFFECTS(ACCEPT);
}

static void prepare_none(struct assertion *assertion)
{
	need_calls(assertion);
	assertion->expected = copy_string("no use of a network socket, and no look-up of a host");
}

static void prepare_only(struct assertion *assertion)
{
	struct glob *allowed = &((struct network *)assertion->state)->allowed;
	need_calls(assertion);
	allowed->kind = GLOB_ADDRESS;
	for (size_t i = 0; i < assertion->values.count; i++)
		glob_add(allowed, assertion->values.items[i]);
	if (!allowed->count)
		die(assertion->origin, "--network-only names no address");
	for (size_t i = 0; i < allowed->count; i++)
		if (address_word_fault(allowed->patterns[i].text))
			die(assertion->origin, "--network-only '%s': %s", allowed->patterns[i].text,
			    address_word_fault(allowed->patterns[i].text));
	char *list = strings_join(&assertion->values, SIZE_MAX);
	assertion->expected = format_string("the network is used only for %s", list);
	free(list);
}

static bool is_network_family(int family)
{
	return family != AF_UNSPEC && family != AF_UNIX && family != AF_NETLINK &&
	       family != AF_ALG && family != AF_KEY;
}

static bool is_network_socket(const struct opening *opening)
{
	if (!opening || opening->file->kind != FILE_SOCKET)
		return false;
	const char *address = opening->domain ? NULL : address_in_name(opening->file->name);
	return address ? address_is_numeric(address) : is_network_family(opening->domain);
}

/* The command was given it, and nothing has told its family. */
static bool is_unknown_socket(const struct network *network, const struct opening *opening)
{
	return opening && !opening->domain && !address_in_name(opening->file->name) &&
	       table_get(&network->given_sockets, opening->inode);
}

static const char *keep_text(struct network *network, char *text)
{
	const char *kept = table_intern(&network->texts, text, strlen(text));
	free(text);
	return kept;
}

/* The network address that the call was given or got back, or NULL. Free it. */
static char *address_of(const struct call *call)
{
	struct text address = fields_text(call->fields, FIELD_SOCKET_ADDRESS);
	sa_family_t family = AF_UNSPEC;
	if (address.size >= sizeof family)
		memcpy(&family, address.bytes, sizeof family);
	return is_network_family(family) ? field_to_string(call->fields, FIELD_SOCKET_ADDRESS)
					 : NULL;
}

static bool allows(struct assertion *assertion, const struct call *call, const char *address)
{
	const struct network *network = assertion->state;
	if (!network->allowed.count || !address)
		return false;
	enum glob_match own = glob_match(&network->allowed, address);
	enum glob_match named =
		host_names_match(host_names_of(call, address), address, &network->allowed);
	if (glob_selects(&network->allowed, MAX(own, named)))
		return true;
	bool may_be_named =
		MAX(own, named) == MATCHES_NOT &&
		host_names_match(&network->blind_names, address, &network->allowed) == MATCHES;
	if (may_be_named)
		assertion_doubt(
			assertion,
			"the trace does not say whether %s is an address of %s; list the address",
			address, network->blind_names.items[0]);
	return may_be_named;
}

static bool allows_socket(struct assertion *assertion, const struct call *call,
			  const struct opening *opening)
{
	struct decisions *known = &((struct network *)assertion->state)->allowed_sockets;
	struct decision *decision = ARRAY_AT(known->items, known->count, opening->file->index);
	if (!decision->is_selected)
		decision->is_selected =
			allows(assertion, call, address_in_name(opening->file->name));
	return decision->is_selected;
}

static bool allows_peer(struct assertion *assertion, const struct call *call, const char *address)
{
	const struct opening *opening = call->opening;
	/* To the kernel, a peer of 0.0.0.0 is this host. */
	if (call->effect != EFFECT_BIND && address_is_wildcard(address)) {
		char *local = format_string("127.0.0.1:%ld", address_port(address));
		bool is_allowed = allows(assertion, call, local);
		free(local);
		return is_allowed || allows(assertion, call, address);
	}
	/* A client may bind to nothing in particular. Its peers are judged, or its listening. */
	if (call->effect == EFFECT_BIND && address_is_wildcard(address) && !address_port(address))
		return assertion->kind == &network_only_kind;
	if (allows(assertion, call, address))
		return true;
	/* A server that is allowed cannot choose its clients, and may answer them. */
	struct table *clients = &((struct network *)assertion->state)->clients;
	if (!opening_is_bound(opening) || call->effect == EFFECT_BIND ||
	    call->effect == EFFECT_CONNECT || !allows_socket(assertion, call, opening))
		return false;
	if (call->effect == EFFECT_READ)
		*table_slot_bytes(clients, address, strlen(address)) = clients;
	return call->effect != EFFECT_WRITE || table_get_bytes(clients, address, strlen(address));
}

/* For a call that names no address. */
static bool allows_use(struct assertion *assertion, const struct call *call)
{
	/* What is left of a connect is the end of one; and nobody has sent what failed to come. */
	if (call->effect == EFFECT_CONNECT || (call_moves_bytes(call) && call->error))
		return true;
	/* A bind to port 0 has not said which port it serves. */
	if (call_is(call->id, TRAIT_LISTENS) && fields_has(call->fields, FIELD_LOCAL_ADDRESS)) {
		char *own = field_to_string(call->fields, FIELD_LOCAL_ADDRESS);
		bool is_allowed = allows(assertion, call, own);
		free(own);
		return is_allowed;
	}
	/* A client without a peer or a port of its own reads the answers to its datagrams. If it
	 * can write, an earlier call named the peer: a connect that was interrupted, or a fast
	 * open. */
	const char *own = call->opening ? address_in_name(call->opening->file->name) : NULL;
	bool may_be_client = call->effect == EFFECT_READ ||
			     (call->effect == EFFECT_WRITE && !assertion->question.filter.kinds);
	if (may_be_client && call->opening->opener &&
	    (call->opening->domain == AF_INET || call->opening->domain == AF_INET6) &&
	    (!own || (address_is_wildcard(own) && !address_port(own))))
		return true;
	return (!is_network_socket(call->opening) ||
		allows_socket(assertion, call, call->opening)) &&
	       (!is_network_socket(call->to_opening) ||
		allows_socket(assertion, call, call->to_opening));
}

/* Returns false if the call cannot be part of a look-up. */
static bool hold_inner_call(struct assertion *assertion, const struct call *call,
			    const char *address, struct occurrence occurrence)
{
	const char *peer = address ?: call->file ? address_in_name(call->file->name) : NULL;
	bool asks_server = peer && address_port(peer) == DNS_PORT;
	if (!call->depth || !call->image->is_audited ||
	    !(asks_server || call->effect == EFFECT_CONNECT))
		return false;
	struct table *inner_calls = &((struct network *)assertion->state)->inner_calls;
	struct inner_call *inner = table_object(inner_calls, call->thread->index, sizeof *inner);
	/* A look-up encloses no call that encloses others. */
	if (inner->depth && inner->depth < call->depth)
		assertion_note(assertion, inner->occurrence, 0);
	if (inner->depth != call->depth || !inner->asks_server)
		*inner = (struct inner_call){occurrence, call->depth, asks_server};
	return true;
}

static void see_socket(struct assertion *assertion, const struct call *call)
{
	struct network *network = assertion->state;
	bool uses_socket = call_moves_bytes(call) || call->effect == EFFECT_CONNECT ||
			   call->effect == EFFECT_ACCEPT || call_is(call->id, TRAIT_LISTENS);
	char *address = address_of(call);
	if (uses_socket && !address &&
	    (is_unknown_socket(network, call->opening) ||
	     is_unknown_socket(network, call->to_opening)))
		assertion_doubt(assertion,
				"%s used a socket that it was given, and the trace does not say of "
				"which kind; trace with 'ovnitrace run --audit'",
				call->image->program);
	if (!address && !(uses_socket && (is_network_socket(call->opening) ||
					  is_network_socket(call->to_opening))))
		return;
	if (address ? allows_peer(assertion, call, address)
		    : network->allowed.count && allows_use(assertion, call)) {
		free(address);
		return;
	}
	struct occurrence occurrence = occurrence_of_call(call);
	if (address && call->effect == EFFECT_WRITE)
		occurrence.to_path = keep_text(network, copy_string(address));
	if (!hold_inner_call(assertion, call, address, occurrence))
		assertion_note(assertion, occurrence, 0);
	free(address);
}

/* A look-up answers for its own traffic, unless its name should have needed none. */
static void settle_inner_call(struct assertion *assertion, const struct call *call, bool is_local)
{
	struct table *inner_calls = &((struct network *)assertion->state)->inner_calls;
	struct inner_call *inner = table_get(inner_calls, call->thread->index);
	if (!inner || call->depth >= inner->depth)
		return;
	if (call->effect != EFFECT_RESOLVE || (is_local && inner->asks_server))
		assertion_note(assertion, inner->occurrence, 0);
	free(table_remove(inner_calls, call->thread->index));
}

/* To list an address is not to allow a question about it, which goes to some other host. */
static bool allows_look_up(const struct glob *allowed, const char *host, bool is_name)
{
	enum glob_match own = is_name ? glob_match(allowed, host) : MATCHES_NOT;
	return allowed->count && glob_selects(allowed, own ?: glob_match(allowed, "*:53"));
}

/* A query may go through a daemon, unseen, so every look-up that may need one counts. */
static void see_look_up(struct assertion *assertion, const struct call *call, bool is_in_scope)
{
	struct network *network = assertion->state;
	char *address = address_of(call);
	/* Its port is no part of the question. */
	if (address && strrchr(address, ':'))
		*strrchr(address, ':') = '\0';
	const char *host = keep_text(network, address ?: field_to_string(call->fields, FIELD_NAME));
	bool is_local =
		address ? !strcmp(host, "127.0.0.1") || !strcmp(host, "[::1]")
			: !*host || !strcasecmp(host, "localhost") || address_is_numeric(host);
	settle_inner_call(assertion, call, is_local);
	/* A call that never returned has no name, but only a query takes that long. */
	if (is_local && call->outcome == OUTCOME_RETURNED && !call_is(call->id, TRAIT_ASKS_SERVER))
		return;
	if (!address && call_succeeded(call) && !fields_has(call->fields, FIELD_HOSTS) &&
	    glob_match(&network->allowed, host) == MATCHES)
		strings_add(&network->blind_names, "%s", host);
	if (!is_in_scope || allows_look_up(&network->allowed, host, !address && !is_local))
		return;
	struct occurrence occurrence = occurrence_of_call(call);
	occurrence.path = host;
	assertion_note(assertion, occurrence, 0);
}

static void on_call(struct assertion *assertion, const struct call *call)
{
	bool is_in_scope = filter_caller(&assertion->question.filter, call);
	if (call->effect == EFFECT_RESOLVE) {
		see_look_up(assertion, call, is_in_scope);
		return;
	}
	settle_inner_call(assertion, call, false);
	if (is_in_scope)
		see_socket(assertion, call);
}

/* With a socket that it was given, a program needs no call of the group net. */
static void on_record(struct assertion *assertion, struct thread *thread, enum record_kind kind,
		      const struct fields *fields, int64_t clock_ns)
{
	(void)clock_ns;
	struct network *network = assertion->state;
	const struct opening *opening = given_opening(&network->listers, thread, kind, fields);
	if (!opening || opening->file->kind != FILE_SOCKET ||
	    (opening->domain && !is_network_family(opening->domain)))
		return;
	if (opening->inode)
		*table_slot(&network->given_sockets, opening->inode) = network;
	question_need_effects(&assertion->question, EFFECTS(READ) | EFFECTS(WRITE));
}

static void judge(struct assertion *assertion, const struct replay *replay)
{
	(void)replay;
	uint64_t count = assertion_judge_offences(assertion);
	if (assertion->kind == &network_kind)
		assertion_set_found(assertion, count, "network call", "network calls");
	else
		assertion_set_found(assertion, count, "call that goes elsewhere",
				    "calls that go elsewhere");
}

const struct assertion_kind network_kind = {
	.name = "no-network",
	.filters = BY_THREAD | BY_PROCESS | BY_TIME,
	.state_size = sizeof(struct network),
	.prepare = prepare_none,
	.call = on_call,
	.record = on_record,
	.judge = judge,
};

const struct assertion_kind network_only_kind = {
	.name = "network-only",
	.form = VALUE_WORD,
	.filters = BY_THREAD | BY_PROCESS | BY_TIME,
	.accumulates = true,
	.state_size = sizeof(struct network),
	.prepare = prepare_only,
	.call = on_call,
	.record = on_record,
	.judge = judge,
};
