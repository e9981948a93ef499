/* The models other than ovni's own, as far as one thread goes. Their events
 * come from the tables in cli/trace/models; only the exceptions are here. */
#include "cli/trace/models/models.h"
#include "cli/validity/thread.h"

#include <inttypes.h>

static const char *region_name(uint32_t closer)
{
	return event_info_find(closer)->state ?: TASK_BODY_STATE;
}

static struct region_stack *stack_of(struct thread_rules *thread, uint32_t closer)
{
	const struct event_info *info = event_info_find(closer);
	return &thread->stacks[MARK_TYPE_LIMIT +
			       (info->partner ? info->channel
					      : model_find((char)closer)->body_channel)];
}

static bool enter(struct thread_rules *thread, struct region region)
{
	struct region_stack *stack = stack_of(thread, region.closer);
	if (stack->depth && stack->regions[stack->depth - 1].closer == region.closer &&
	    !model_find((char)region.closer)->repeats)
		return refuse(&thread->fault, RULE_NESTING, "%s starts directly inside itself",
			      region_name(region.closer));
	return thread_push(thread, stack, region);
}

static bool leave(struct thread_rules *thread, uint32_t closer)
{
	struct region_stack *stack = stack_of(thread, closer);
	if (!stack->depth)
		return refuse(&thread->fault, RULE_NESTING, "%s ends, but nothing is open",
			      region_name(closer));
	const struct region *top = &stack->regions[stack->depth - 1];
	/* Two pairs may stand for one state, and then either closes the other. */
	if (top->closer != closer &&
	    event_info_find(top->closer)->value != event_info_find(closer)->value)
		return refuse(&thread->fault, RULE_NESTING,
			      "%s ends, but %s is open, from byte %" PRIu64, region_name(closer),
			      region_name(top->closer), top->offset);
	stack->depth--;
	return true;
}

/* In nOS-V and Nanos6 a running body is a region too. */
static bool take_body(struct thread_rules *thread, const uint8_t *event, uint64_t offset)
{
	uint32_t closer = MCV(event[1], 'T', 'e');
	if (event[3] == 'e')
		return leave(thread, closer);
	if (event[3] == 'x') {
		struct region body = {offset, 0, closer, false};
		memcpy(&body.value, event + EVENT_HEADER_SIZE, event[1] == 'V' ? 8 : 4);
		return enter(thread, body);
	}
	struct region_stack *stack = stack_of(thread, closer);
	for (int i = stack->depth - 1; i >= 0; i--) {
		if (stack->regions[i].closer == closer) {
			stack->regions[i].is_suspended = event[3] == 'p';
			break;
		}
	}
	return true;
}

/* Only the form; tasks.c follows what it means. */
static bool take_task_event(struct thread_rules *thread, const struct event_info *info,
			    const uint8_t *event, uint64_t offset)
{
	size_t size = event_size(event) - EVENT_HEADER_SIZE;
	bool creates = info->role == ROLE_CREATE;
	size_t wanted = creates || event[1] == 'V' ? 8 : 4;
	thread->depends_on_others = true;
	if (info->role == ROLE_TYPE)
		return (event_is_jumbo(event) && size >= 8) ||
		       refuse(&thread->fault, RULE_PAYLOAD, "needs a jumbo with an id and a label");
	if (size < wanted || (size > wanted && creates && event[1] != 'V'))
		return refuse(&thread->fault, RULE_PAYLOAD,
			      "needs a payload of %zu bytes, and has %zu", wanted, size);
	return creates || !model_find((char)event[1])->body_value ||
	       take_body(thread, event, offset);
}

static bool take_progress(struct thread_rules *thread, const struct event_info *info)
{
	const struct event_info **last = &thread->progress[info->channel];
	if (info == (*last ?: channel_default(info->channel)))
		return refuse(&thread->fault, RULE_THREAD_STATE,
			      "the thread is in that state of progress already");
	*last = info;
	return true;
}

static bool take_counters(struct thread_rules *thread, const uint8_t *event)
{
	size_t count = thread->declarations->counter_count;
	if (count && event_is_jumbo(event) && event_size(event) == JUMBO_HEADER_SIZE + 8 * count)
		return true;
	return refuse(&thread->fault, RULE_PAYLOAD,
		      "needs a jumbo with one value for each of the %zu counters in nosv.hwc",
		      count);
}

static bool take_switch(struct thread_rules *thread, uint32_t mcv)
{
	if (thread->is_out_of_cpu == (mcv == EVENT_SWITCH_OUT))
		return refuse(&thread->fault, RULE_THREAD_STATE, "the thread is %s its CPU already",
			      thread->is_out_of_cpu ? "off" : "on");
	thread->is_out_of_cpu = !thread->is_out_of_cpu;
	return true;
}

static bool state_allows(const struct thread_rules *thread, uint8_t model)
{
	if (model == 'V' && thread->is_out_of_cpu)
		return false;
	return run_state_is_in(thread->state, model_find((char)model)->allowed);
}

bool regions_take(struct thread_rules *thread, const uint8_t *event, uint64_t offset)
{
	uint32_t mcv = event_mcv(event);
	const struct event_info *info = event_info_find(mcv);
	/* An obsolete event of Nanos6, which draws only a warning. */
	if (!info && mcv != MCV('6', 'T', 'C'))
		return refuse(&thread->fault, RULE_UNKNOWN_EVENT, "no model has such an event");
	bool *required = &thread->declarations->models[event[1]];
	*required |= thread->declarations->learns;
	if (!*required)
		return refuse(&thread->fault, RULE_MODEL, "no stream has '%s' in ovni.require",
			      model_find((char)event[1])->name);

	if (event[1] == 'K')
		return take_switch(thread, mcv);
	if (!state_allows(thread, event[1]))
		return thread_refuse_state(thread);
	if (!info)
		return true;
	if (info->role == ROLE_POINT)
		return mcv != MCV('V', 'W', 'C') || take_counters(thread, event);
	if (info->role == ROLE_SET)
		return take_progress(thread, info);
	if (!info->partner)
		return take_task_event(thread, info, event, offset);
	if (!channel_table[info->channel].paraver_type)
		return true;
	return info->role == ROLE_LEAVE
		       ? leave(thread, mcv)
		       : enter(thread, (struct region){offset, 0, info->partner, false});
}

bool regions_end(struct thread_rules *thread)
{
	for (int channel = 0; channel < MODEL_CHANNEL_COUNT; channel++) {
		const struct region_stack *stack = &thread->stacks[MARK_TYPE_LIMIT + channel];
		/* The roles of a Nanos6 thread may stay open. */
		if (!stack->depth || channel == ON_NANOS6_ROLE)
			continue;
		const struct region *top = &stack->regions[stack->depth - 1];
		return refuse(&thread->fault, RULE_LEFT_OPEN,
			      "the stream ends inside %s, open from byte %" PRIu64,
			      region_name(top->closer), top->offset);
	}
	return true;
}
