#include "cli/validity/thread.h"
#include "cli/base/memory.h"

#include <inttypes.h>

#define FROM(state) (1u << RUN_##state)

/* Where each OH event may come. */
static const unsigned sources[UINT8_MAX + 1] = {
	['x'] = FROM(NEW) | FROM(DEAD),	       ['c'] = FROM(RUNNING),
	['p'] = FROM(RUNNING) | FROM(COOLING), ['w'] = FROM(PAUSED),
	['r'] = FROM(PAUSED) | FROM(WARMING),  ['e'] = FROM(RUNNING) | FROM(COOLING),
};

static const char *const state_names[] = {
	[RUN_NEW] = "not started", [RUN_RUNNING] = "running", [RUN_COOLING] = "cooling",
	[RUN_PAUSED] = "paused",   [RUN_WARMING] = "warming", [RUN_DEAD] = "dead",
};

bool thread_refuse_state(struct thread_rules *thread)
{
	return refuse(&thread->fault, RULE_THREAD_STATE, "not allowed while the thread is %s",
		      thread->is_out_of_cpu ? "off its CPU" : state_names[thread->state]);
}

static bool refuse_unknown(struct thread_rules *thread)
{
	return refuse(&thread->fault, RULE_UNKNOWN_EVENT, "the ovni model has no such event");
}

static bool refuse_payload(struct thread_rules *thread, const uint8_t *event, size_t wanted)
{
	return refuse(&thread->fault, RULE_PAYLOAD, "needs a payload of %zu bytes, and has %zu",
		      wanted, event_size(event) - EVENT_HEADER_SIZE);
}

static bool take_cpu(struct thread_rules *thread, const uint8_t *event)
{
	struct declarations *declared = thread->declarations;
	int32_t cpu = (int32_t)load_u32(event + EVENT_HEADER_SIZE);
	if (declared->learns && cpu >= declared->cpu_count && cpu < LEARNT_CPU_LIMIT)
		declared->cpu_count = cpu + 1;
	if (cpu < VIRTUAL_CPU || cpu >= declared->cpu_count)
		return refuse(&thread->fault, RULE_CPU, "the loom has no CPU with index %d", cpu);
	thread->depends_on_others |= cpu != VIRTUAL_CPU;
	return true;
}

static bool take_state(struct thread_rules *thread, const uint8_t *event)
{
	if (!sources[event[3]])
		return event[3] == 'C' || refuse_unknown(thread);
	if (!(sources[event[3]] >> thread->state & 1))
		return thread_refuse_state(thread);
	if (event[3] == 'x' && event_size(event) < EVENT_HEADER_SIZE + 4)
		return refuse_payload(thread, event, 16);
	if (event[3] == 'x' && !take_cpu(thread, event))
		return false;
	thread->state = event_info_find(event_mcv(event))->value;
	return true;
}

static bool take_affinity(struct thread_rules *thread, const uint8_t *event)
{
	bool is_remote = event[3] == 'r';
	if (!is_remote && event[3] != 's')
		return refuse_unknown(thread);
	if (!is_remote && !run_state_is_in(thread->state, WHILE_ACTIVE))
		return thread_refuse_state(thread);
	size_t wanted = is_remote ? 8 : 4;
	if (event_size(event) != EVENT_HEADER_SIZE + wanted)
		return refuse_payload(thread, event, wanted);
	thread->depends_on_others |= is_remote;
	return take_cpu(thread, event);
}

static bool take_flush(struct thread_rules *thread, const uint8_t *event)
{
	if (event[3] != '[' && event[3] != ']')
		return refuse_unknown(thread);
	if (thread->is_flushing == (event[3] == '['))
		return refuse(&thread->fault, RULE_FLUSH, "%s flush is in progress",
			      thread->is_flushing ? "another" : "no");
	thread->is_flushing = !thread->is_flushing;
	return true;
}

bool thread_push(struct thread_rules *thread, struct region_stack *stack, struct region region)
{
	if (stack->depth == NESTING_LIMIT)
		return refuse(&thread->fault, RULE_NESTING, "nests deeper than %d", NESTING_LIMIT);
	if (!stack->regions)
		stack->regions = reallocate_array(NULL, NESTING_LIMIT, sizeof *stack->regions);
	stack->regions[stack->depth++] = region;
	return true;
}

static bool pop_mark(struct thread_rules *thread, int32_t type, int64_t value)
{
	struct region_stack *stack = &thread->stacks[type];
	if (!stack->depth)
		return refuse(&thread->fault, RULE_MARK, "no mark of type %d is open", type);
	const struct region *top = &stack->regions[stack->depth - 1];
	if (top->value != value)
		return refuse(&thread->fault, RULE_MARK,
			      "closes value %" PRId64 " of type %d, but %" PRId64
			      " is open, from byte %" PRIu64,
			      value, type, top->value, top->offset);
	stack->depth--;
	return true;
}

static bool take_mark(struct thread_rules *thread, const uint8_t *event, uint64_t offset)
{
	if (event[3] != '[' && event[3] != ']' && event[3] != '=')
		return refuse_unknown(thread);
	if (event_size(event) != MARK_EVENT_SIZE)
		return refuse_payload(thread, event, MARK_EVENT_SIZE - EVENT_HEADER_SIZE);
	int64_t value = (int64_t)load_u64(event + EVENT_HEADER_SIZE);
	int32_t type = (int32_t)load_u32(event + EVENT_HEADER_SIZE + sizeof value);
	if (type < 0 || type >= MARK_TYPE_LIMIT)
		return refuse(&thread->fault, RULE_MARK, "mark type %d is not in 0 to 99", type);
	if (value == 0)
		return refuse(&thread->fault, RULE_MARK, "a mark cannot have the value 0");

	enum mark_kind wanted = event[3] == '=' ? MARK_SINGLE : MARK_STACK;
	enum mark_kind *kind = &thread->declarations->marks[type];
	if (*kind == MARK_UNDECLARED && thread->declarations->learns)
		*kind = wanted;
	if (*kind != wanted)
		return refuse(&thread->fault, RULE_MARK, "no stream declares mark type %d as %s",
			      type, wanted == MARK_STACK ? "stack" : "single");
	if (event[3] == '[')
		return thread_push(thread, &thread->stacks[type],
				   (struct region){offset, value, EVENT_MARK_POP, false});
	return event[3] == '=' || pop_mark(thread, type, value);
}

bool thread_rules_take(struct thread_rules *thread, const uint8_t *event, uint64_t offset)
{
	if (event[1] != 'O')
		return regions_take(thread, event, offset);
	if (thread->is_out_of_cpu)
		return thread_refuse_state(thread);
	switch (event[2]) {
	case 'M':
		return take_mark(thread, event, offset);
	case 'H':
		return take_state(thread, event);
	case 'A':
		return take_affinity(thread, event);
	case 'F':
		return take_flush(thread, event);
	case 'C':
		return event[3] == 'n' || refuse_unknown(thread);
	case 'B':
	case 'U':
		return true;
	default:
		return refuse_unknown(thread);
	}
}

bool thread_rules_end(struct thread_rules *thread)
{
	if (thread->state != RUN_DEAD)
		return refuse(&thread->fault, RULE_LEFT_OPEN,
			      "the stream ends while the thread is %s", state_names[thread->state]);
	return regions_end(thread);
}

void thread_rules_free(struct thread_rules *thread)
{
	for (size_t i = 0; i < STACK_COUNT; i++)
		free(thread->stacks[i].regions);
}
