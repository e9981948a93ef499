#include "cli/replay/messages.h"

#include "cli/base/memory.h"
#include "cli/base/table.h"

/* Bounds on what waits for its other end, as all that goes to an untraced rank does. */
enum { WAITING_LIMIT = 1 << 20, CHANNEL_LIMIT = 1 << 20, IDLE_CHANNEL_LIMIT = 1 << 16 };

struct half {
	enum direction direction;
	int peer;
	int64_t tag, communicator;
	uint64_t bytes;
};

/* The RECORD_MESSAGEs of a thread's open call. */
struct halves {
	struct half *items;
	size_t count;
};

/* Ends of one direction that wait: first `forgotten` ones, then those from `first` on. */
struct channel {
	enum direction direction;
	uint64_t forgotten;
	struct message_end *ends;
	size_t first, count;
};

struct messages {
	const struct message_hooks *hooks;
	void *context;
	/* Sets of the ranks of this job, and of the jobs' ranks that lack calls. */
	struct table started, broken;
	struct table halves, channels;
	size_t job, waiting_count;
	bool is_overwhelmed;
};

struct messages *messages_open(const struct message_hooks *hooks, void *context)
{
	struct messages *messages = allocate(sizeof *messages);
	messages->hooks = hooks;
	messages->context = context;
	return messages;
}

static void free_channel(void *channel)
{
	free(((struct channel *)channel)->ends);
	free(channel);
}

static void free_halves(void *halves)
{
	free(((struct halves *)halves)->items);
	free(halves);
}

static void forget_job(struct messages *messages)
{
	table_clear(&messages->started, NULL);
	table_clear(&messages->broken, NULL);
	table_clear(&messages->channels, free_channel);
	messages->waiting_count = 0;
	messages->is_overwhelmed = false;
}

void messages_close(struct messages *messages)
{
	forget_job(messages);
	table_clear(&messages->halves, free_halves);
	free(messages);
}

size_t messages_job(const struct messages *messages)
{
	return messages->job;
}

bool messages_rank_is_whole(const struct messages *messages, int rank)
{
	return !table_get(&messages->broken, (uint64_t)rank);
}

static bool read_half(struct half *half, enum direction direction, const struct fields *fields)
{
	int64_t peer = fields_number(fields, FIELD_PEER, -1);
	int64_t bytes = fields_number(fields, FIELD_BYTES, -1);
	*half = (struct half){direction, (int)peer, fields_number(fields, FIELD_TAG, -1),
			      fields_number(fields, FIELD_COMMUNICATOR, 0), (uint64_t)bytes};
	return peer >= 0 && peer <= INT32_MAX && bytes >= 0;
}

void messages_record(struct messages *messages, const struct thread *thread, enum record_kind kind,
		     const struct fields *fields)
{
	int rank = thread->process->rank;
	int64_t cause = fields_number(fields, FIELD_CAUSE, 0);
	struct half half;
	if (rank < 0)
		return;
	if (kind == RECORD_LOSS || (kind == RECORD_PHASE && cause == PHASE_PAUSE)) {
		*table_slot(&messages->broken, (uint64_t)rank) = messages;
	} else if (kind == RECORD_MESSAGE &&
		   read_half(&half, cause == DIRECTION_SENT ? cause : DIRECTION_RECEIVED, fields)) {
		struct halves *halves =
			table_object(&messages->halves, thread->index, sizeof *halves);
		ARRAY_APPEND(halves->items, halves->count, half);
	}
}

static struct message_end take_first(struct messages *messages, struct channel *channel)
{
	struct message_end end = channel->ends[channel->first++];
	messages->waiting_count--;
	if (2 * channel->first >= channel->count) {
		channel->count -= channel->first;
		memmove(channel->ends, channel->ends + channel->first, channel->count * sizeof end);
		channel->first = 0;
	}
	return end;
}

static void wait_in(struct messages *messages, struct channel *channel, struct message_end end)
{
	ARRAY_APPEND(channel->ends, channel->count, end);
	if (++messages->waiting_count > WAITING_LIMIT) {
		take_first(messages, channel);
		channel->forgotten++;
	}
}

static void add_half(struct messages *messages, const struct call *call, const struct half *half)
{
	int rank = call->thread->process->rank;
	if (messages->hooks->moved)
		messages->hooks->moved(messages->context, call, half->direction, half->peer,
				       half->bytes);
	messages->is_overwhelmed |= messages->channels.count >= CHANNEL_LIMIT;
	if (messages->is_overwhelmed || !messages_rank_is_whole(messages, rank) ||
	    !messages_rank_is_whole(messages, half->peer))
		return;

	bool sends = half->direction == DIRECTION_SENT;
	const int64_t key[] = {sends ? rank : half->peer, sends ? half->peer : rank, half->tag,
			       half->communicator};
	struct channel *channel =
		table_object_bytes(&messages->channels, key, sizeof key, sizeof *channel);
	struct message_end end = {call->thread, call->start_ns, call->end_ns};
	if ((!channel->count && !channel->forgotten) || channel->direction == half->direction) {
		channel->direction = half->direction;
		wait_in(messages, channel, end);
	} else if (channel->forgotten) {
		channel->forgotten--;
	} else {
		struct message_end other = take_first(messages, channel);
		if (!channel->count && messages->channels.count > IDLE_CHANNEL_LIMIT)
			free_channel(table_remove_bytes(&messages->channels, key, sizeof key));
		messages->hooks->matched(messages->context, call, sends ? &end : &other,
					 sends ? &other : &end);
	}
}

void messages_call_end(struct messages *messages, const struct call *call)
{
	int rank = call->thread->process->rank;
	if (rank < 0 || call_table[call->id].group != GROUP_MPI)
		return;
	if (call_is(call->id, TRAIT_STARTS_MPI)) {
		if (table_get(&messages->started, (uint64_t)rank)) {
			forget_job(messages);
			messages->job++;
		}
		*table_slot(&messages->started, (uint64_t)rank) = messages;
	}
	struct half half;
	bool sends = call->effect == EFFECT_SEND;
	if ((sends || call->effect == EFFECT_RECEIVE) &&
	    read_half(&half, sends ? DIRECTION_SENT : DIRECTION_RECEIVED, call->fields))
		add_half(messages, call, &half);
	struct halves *halves = table_get(&messages->halves, call->thread->index);
	if (!halves)
		return;
	for (size_t i = 0; i < halves->count; i++)
		add_half(messages, call, &halves->items[i]);
	halves->count = 0;
}
