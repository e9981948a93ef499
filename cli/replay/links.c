#include "cli/replay/links.h"
#include "cli/replay/messages.h"

const char *const link_kind_names[LINK_KIND_COUNT] = {
	[LINK_CREATE] = "create",
	[LINK_WAKE] = "wake",
	[LINK_JOIN] = "join",
	[LINK_MESSAGE] = "message",
};

struct links {
	const struct replay_state *state;
	struct wakes *wakes;
	struct messages *messages;
};

static bool has_begun(const struct thread *thread)
{
	return ((const struct thread_state *)thread)->has_begun;
}

void links_emit(const struct links *links, struct link link)
{
	if (link.from != link.to && link.from_ns <= link.to_ns && has_begun(link.from) &&
	    has_begun(link.to))
		links->state->hooks.link(links->state->context, &link);
}

static void on_message(void *context, const struct call *call, const struct message_end *sent,
		       const struct message_end *received)
{
	(void)call;
	links_emit(context,
		   (struct link){LINK_MESSAGE, sent->thread, received->thread, sent->start_ns,
				 received->end_ns, received->end_ns - received->start_ns});
}

struct links *links_open(struct replay_state *state)
{
	static const struct message_hooks hooks = {.matched = on_message};
	struct links *links = allocate(sizeof *links);
	*links = (struct links){state, wakes_open(links), messages_open(&hooks, links)};
	return links;
}

void links_close(struct links *links)
{
	if (!links)
		return;
	wakes_close(links->wakes);
	messages_close(links->messages);
	free(links);
}

void links_thread_begin(struct links *links, struct thread *thread)
{
	const struct origin *origin = thread_origin(thread);
	struct link link = {LINK_CREATE,      thread->creator,	thread,
			    thread->start_ns, thread->start_ns, 0};
	if (origin) {
		link.from = origin->thread;
		link.from_ns = origin->clock_ns;
	}
	/* Other tracers name the creator, but not its call. */
	if (origin || (thread->creator && !thread->handle))
		links_emit(links, link);
}

void links_record(struct links *links, const struct thread *thread, enum record_kind kind,
		  const struct fields *fields)
{
	messages_record(links->messages, thread, kind, fields);
}

void links_call_begin(void *context, const struct call *call)
{
	const struct links *links = context;
	if (links->state->hooks.call_begin)
		links->state->hooks.call_begin(links->state->context, call);
	wakes_call_begin(links->wakes, call);
}

void links_call_end(struct links *links, const struct call *call)
{
	if (!call->id)
		return;
	messages_call_end(links->messages, call);
	wakes_call_end(links->wakes, call);
	struct thread *partner = call->partner;
	if (!partner || !call_succeeded(call))
		return;
	if (call->effect == EFFECT_CREATE_THREAD || call->effect == EFFECT_FORK ||
	    call->effect == EFFECT_SPAWN)
		links_thread_begin(links, partner);
	else if (call->effect == EFFECT_JOIN && partner->ending &&
		 partner->end_ns >= call->start_ns)
		links_emit(links, (struct link){LINK_JOIN, partner, call->thread, partner->end_ns,
						call->end_ns, call->end_ns - call->start_ns});
}
