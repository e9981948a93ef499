#include "cli/replay/channels.h"
#include "cli/base/memory.h"
#include "cli/base/units.h"

enum {
	/* The emulator's, and as many again for the suspensions of tasks. */
	STAY_DEPTH_LIMIT = 2 * 512,
	/* Paraver's values below it are kept for the states of the table. */
	FIRST_TASK_VALUE = 1000,
};

struct open_stay {
	struct stay stay;
	/* Orders those of all channels by their beginning. */
	uint64_t serial;
};

struct thread_channels {
	const struct stream *stream;
	struct thread *thread;
	enum run_state run_state;
	bool is_alive;
	uint64_t stay_count;
	struct stay_stack {
		struct open_stay *open;
		size_t depth, deepest;
		/* Up to here, the innermost has been given its time. */
		int64_t settled_ns;
	} stacks[MODEL_CHANNEL_COUNT];
};

/* From a model's letter and an id to the struct model_state of the type. */
struct process_tasks {
	struct table types, tasks;
};

static const struct model_state *find_state(struct channels *channels, enum channel_id channel,
					    enum stay_kind kind, int value, const char *name)
{
	char *key = format_string("%c%c%s", 'a' + channel, 'a' + kind, name);
	struct table *states = &channels->states;
	struct model_state *state = table_object_bytes(states, key, strlen(key), sizeof *state);
	free(key);
	if (!state->name)
		*state = (struct model_state){
			.index = states->count - 1,
			.kind = kind,
			.channel = channel,
			.value = kind == STAY_IN_TASK ? FIRST_TASK_VALUE + (int)states->count
						      : value,
			.name = table_last_key(states) + 2,
			.model = model_find(channel_table[channel].model)->name,
		};
	return state;
}

static enum stay_kind kind_of(const struct event_info *info)
{
	const struct event_info *first = channel_default(info->channel);
	if ((first && first->value == info->value) || strcmp(info->state, TASK_BODY_STATE) == 0)
		return STAY_IMPLIED;
	if (info->channel == ON_THREAD)
		return STAY_STOPPED;
	return info->channel == ON_KERNEL ? STAY_OFF_CPU : first ? STAY_IDLE : STAY_IN_RUNTIME;
}

/* Where the state of the event is remembered. */
static const struct model_state **state_slot(struct channels *channels,
					     const struct event_info *info)
{
	if (!channels->event_states)
		channels->event_states = allocate_array(event_table_size, sizeof(void *));
	return &channels->event_states[info - event_table];
}

static const struct model_state *state_of(struct channels *channels, const struct event_info *info)
{
	const struct model_state **slot = state_slot(channels, info);
	const struct model_info *model = *slot ? NULL : model_find((char)info->mcv);
	if (!model)
		return *slot;
	if (info->role == ROLE_RUN || info->role == ROLE_FINISH)
		*slot = find_state(channels, model->body_channel, STAY_IMPLIED, model->body_value,
				   TASK_BODY_STATE);
	else if (info->role == ROLE_SUSPEND || info->role == ROLE_RESUME)
		*slot = find_state(channels, info->channel, STAY_IN_RUNTIME, 0, "task suspended");
	else
		*slot = find_state(channels, info->channel, kind_of(info), info->value,
				   info->state);
	return *slot;
}

static void settle(struct thread_channels *own, enum channel_id channel, int64_t clock_ns)
{
	struct stay_stack *stack = &own->stacks[channel];
	if (stack->depth && own->is_alive &&
	    run_state_is_in(own->run_state, channel_table[channel].shown))
		stack->open[stack->depth - 1].stay.self_ns += clock_ns - stack->settled_ns;
	stack->settled_ns = clock_ns;
}

static void settle_all(struct thread_channels *own, int64_t clock_ns)
{
	for (int channel = 0; channel < MODEL_CHANNEL_COUNT; channel++)
		settle(own, channel, clock_ns);
}

static void begin(const struct channels *channels, const struct thread_channels *own,
		  struct stay *stay, int64_t clock_ns)
{
	stay->thread = own->thread;
	stay->start_ns = clock_ns;
	stay->self_ns = 0;
	if (channels->begin && own->is_alive)
		channels->begin(channels->context, stay);
}

static void end(const struct channels *channels, const struct thread_channels *own,
		struct stay *stay, int64_t clock_ns)
{
	stay->end_ns = clock_ns;
	if (channels->end && own->is_alive)
		channels->end(channels->context, stay);
}

static bool push(const struct channels *channels, struct thread_channels *own, struct stay stay,
		 int64_t clock_ns)
{
	struct stay_stack *stack = &own->stacks[stay.state->channel];
	if (stack->depth == STAY_DEPTH_LIMIT)
		return false;
	settle(own, stay.state->channel, clock_ns);
	struct open_stay *open = ARRAY_AT(stack->open, stack->deepest, stack->depth++);
	*open = (struct open_stay){stay, ++own->stay_count};
	begin(channels, own, &open->stay, clock_ns);
	return true;
}

static void pop_to(const struct channels *channels, struct thread_channels *own,
		   enum channel_id channel, size_t depth, int64_t clock_ns)
{
	struct stay_stack *stack = &own->stacks[channel];
	settle(own, channel, clock_ns);
	while (stack->depth > depth)
		end(channels, own, &stack->open[--stack->depth].stay, clock_ns);
}

/* Ends the innermost stay of that value, and any that a damaged trace has left inside it. */
static bool pop(const struct channels *channels, struct thread_channels *own,
		const struct model_state *state, int64_t clock_ns)
{
	const struct stay_stack *stack = &own->stacks[state->channel];
	for (size_t at = stack->depth; at-- > 0;) {
		if (stack->open[at].stay.state->value == state->value) {
			pop_to(channels, own, state->channel, at, clock_ns);
			return true;
		}
	}
	return false;
}

static void set(struct channels *channels, struct thread_channels *own,
		const struct event_info *info, int64_t clock_ns)
{
	pop_to(channels, own, info->channel, 0, clock_ns);
	if (info->channel == ON_THREAD) {
		settle_all(own, clock_ns);
		own->run_state = info->value;
	}
	const struct model_state *state = info->state ? state_of(channels, info) : NULL;
	/* In a stream of ours, the calls tell when a thread does not run. */
	if (state &&
	    !(own->stream->format && info->channel == ON_THREAD && state->kind == STAY_IMPLIED))
		push(channels, own, (struct stay){.state = state}, clock_ns);
}

static struct process_tasks *tasks_of(struct channels *channels, const struct stream *stream)
{
	struct process_key key = stream_process_key(stream);
	return table_object_bytes(&channels->processes, &key, sizeof key,
				  sizeof(struct process_tasks));
}

static bool take_task_event(struct channels *channels, struct thread_channels *own,
			    const struct event_info *info, const struct event *event,
			    int64_t clock_ns)
{
	if (event->payload_size < (info->role == ROLE_CREATE ? 8 : 4))
		return false;
	struct process_tasks *process = tasks_of(channels, event->stream);
	uint64_t model = (uint64_t)info->channel << 32;
	uint32_t id = load_u32(event->payload);
	uint32_t second = event->payload_size >= 8 ? load_u32(event->payload + 4) : 0;
	if (info->role == ROLE_TYPE) {
		char *label = task_type_label(event->payload, event->payload_size);
		*table_slot(&process->types, model | id) =
			(void *)find_state(channels, info->channel, STAY_IN_TASK, 0, label);
		free(label);
		return true;
	}
	if (info->role == ROLE_CREATE) {
		*table_slot(&process->tasks, model | id) =
			table_get(&process->types, model | second);
		return true;
	}
	if (info->role == ROLE_SUSPEND)
		return push(channels, own, (struct stay){.state = state_of(channels, info)},
			    clock_ns);
	if (info->role == ROLE_RESUME)
		return pop(channels, own, state_of(channels, info), clock_ns);

	bool is_task = info->role == ROLE_RUN || info->role == ROLE_FINISH;
	bool has_body = is_task && model_find((char)info->mcv)->body_value;
	if (info->role == ROLE_FINISH || info->role == ROLE_UNSHARE) {
		/* Its type may have been unknown at its start, so it is told by its place. */
		const struct stay_stack *stack = &own->stacks[info->channel];
		size_t at = stack->depth;
		while (at && stack->open[at - 1].stay.state->kind != STAY_IN_TASK)
			at--;
		if (at)
			pop_to(channels, own, info->channel, at - 1, clock_ns);
		return at && (!has_body || pop(channels, own, state_of(channels, info), clock_ns));
	}
	/* The thread that made it may have lost its last events. */
	const struct model_state *type =
		table_get(is_task ? &process->tasks : &process->types, model | id)
			?: find_state(channels, info->channel, STAY_IN_TASK, 0,
				      "(unknown task type)");
	if (has_body)
		push(channels, own, (struct stay){.state = state_of(channels, info)}, clock_ns);
	return push(channels, own,
		    (struct stay){.state = type, .task = is_task ? id : 0, .body = second},
		    clock_ns);
}

static struct thread_channels *find_thread(const struct channels *channels,
					   const struct stream *stream)
{
	return stream->index < channels->thread_count ? channels->threads[stream->index] : NULL;
}

static struct thread_channels *add_thread(struct channels *channels, const struct stream *stream)
{
	struct thread_channels *own = allocate(sizeof *own);
	own->stream = stream;
	own->run_state = RUN_RUNNING;
	return *ARRAY_AT(channels->threads, channels->thread_count, stream->index) = own;
}

bool channels_take(struct channels *channels, const struct event_info *info,
		   const struct event *event, struct thread *thread, int64_t clock_ns)
{
	struct thread_channels *own = find_thread(channels, event->stream);
	if (!own) {
		own = add_thread(channels, event->stream);
		own->thread = thread;
		own->is_alive = true;
	}
	bool has_effect = info && info->role != ROLE_POINT;
	if (has_effect && info->role == ROLE_SET)
		set(channels, own, info, clock_ns);
	else if (has_effect && info->role == ROLE_ENTER)
		has_effect = push(channels, own, (struct stay){.state = state_of(channels, info)},
				  clock_ns);
	else if (has_effect && info->role == ROLE_LEAVE)
		has_effect = pop(channels, own, state_of(channels, info), clock_ns);
	else if (has_effect)
		has_effect = take_task_event(channels, own, info, event, clock_ns);
	channels->left_out[event->mcv & UINT8_MAX] += !has_effect;
	return has_effect;
}

static int compare_serials(const void *a, const void *b)
{
	return COMPARE((*(struct open_stay *const *)a)->serial,
		       (*(struct open_stay *const *)b)->serial);
}

/* Those of all channels, the oldest first. Free the list. */
static struct open_stay **list_open(const struct thread_channels *own, size_t *count)
{
	struct open_stay **list = NULL;
	*count = 0;
	for (int channel = 0; channel < MODEL_CHANNEL_COUNT; channel++)
		for (size_t i = 0; i < own->stacks[channel].depth; i++)
			ARRAY_APPEND(list, *count, &own->stacks[channel].open[i]);
	ARRAY_SORT(list, *count, compare_serials);
	return list;
}

void channels_start(struct channels *channels, const struct trace *trace,
		    const struct stream *stream, struct thread *thread, int64_t clock_ns)
{
	struct thread_channels *own = find_thread(channels, stream);
	if (!own && stream->format)
		return;
	own = own ?: add_thread(channels, stream);
	for (int channel = 0; channel < MODEL_CHANNEL_COUNT && !stream->format; channel++)
		if (channel != ON_THREAD && channel_default(channel) &&
		    !own->stacks[channel].depth &&
		    trace->models[(uint8_t)channel_table[channel].model])
			set(channels, own, channel_default(channel), clock_ns);
	set(channels, own, channel_default(ON_THREAD), clock_ns);
	own->thread = thread;
	own->is_alive = true;
	size_t count;
	struct open_stay **open = list_open(own, &count);
	for (size_t i = 0; i < count; i++)
		begin(channels, own, &open[i]->stay, clock_ns);
	free(open);
}

static void free_thread(struct thread_channels *own)
{
	for (int channel = 0; own && channel < MODEL_CHANNEL_COUNT; channel++)
		free(own->stacks[channel].open);
	free(own);
}

void channels_stop(struct channels *channels, const struct stream *stream, int64_t clock_ns)
{
	struct thread_channels *own = find_thread(channels, stream);
	if (!own)
		return;
	settle_all(own, clock_ns);
	size_t count;
	struct open_stay **open = list_open(own, &count);
	bool is_plain = true;
	while (count-- > 0) {
		const struct model_state *state = open[count]->stay.state;
		is_plain &= state->channel == ON_THREAD || state->kind == STAY_IMPLIED;
		end(channels, own, &open[count]->stay, clock_ns);
	}
	free(open);
	own->is_alive = false;
	/* The next life on a stream of ours is another thread, or another program. */
	if (is_plain || stream->format) {
		free_thread(own);
		channels->threads[stream->index] = NULL;
	}
}

const struct stay *channels_top(const struct channels *channels, const struct stream *stream,
				enum channel_id channel, bool of_task)
{
	const struct thread_channels *own = find_thread(channels, stream);
	for (size_t at = own ? own->stacks[channel].depth : 0; at-- > 0;) {
		const struct stay *stay = &own->stacks[channel].open[at].stay;
		if (!of_task || stay->task || stay->state->kind != STAY_IN_TASK)
			return stay;
	}
	return NULL;
}

void channels_warn(const struct channels *channels, const struct trace *trace)
{
	for (int letter = 0; letter <= UINT8_MAX; letter++) {
		if (!channels->left_out[letter])
			continue;
		const struct model_info *model = model_find((char)letter);
		struct wording events = COUNTED(channels->left_out[letter], "event");
		if (model)
			warning(trace->directory,
				"left out %s of the %s model that begin or end no state; "
				"'ovnitrace dump --raw' shows them",
				events.text, model->name);
		else
			warning(trace->directory, "left out %s of the unknown model '%c'",
				events.text, letter ?: '?');
	}
}

static void free_tasks(void *value)
{
	struct process_tasks *process = value;
	table_clear(&process->types, NULL);
	table_clear(&process->tasks, NULL);
	free(process);
}

void channels_free(struct channels *channels)
{
	for (size_t i = 0; i < channels->thread_count; i++)
		free_thread(channels->threads[i]);
	free(channels->threads);
	free(channels->event_states);
	table_clear(&channels->states, free);
	table_clear(&channels->processes, free_tasks);
}
