/* The events that take a stream from wherever it stopped to a dead thread. */
#include "cli/base/memory.h"
#include "cli/recovery/repair.h"
#include "writer/closing.h"

#include <errno.h>

/* For all that is not a region's closer. */
enum { FIXED_SIZE_LIMIT = 256 };

/* A thread that waited comes back on the virtual CPU, since another thread may
 * be running on its own. */
static uint8_t *put_running(uint8_t *to, const struct thread_rules *thread, uint64_t clock_ns)
{
	enum run_state state = thread->state;
	if (thread->is_out_of_cpu)
		to = event_put(to, EVENT_SWITCH_IN, clock_ns, NULL, 0);
	if (state == RUN_NEW || state == RUN_DEAD)
		return event_put_thread_start(to, clock_ns, VIRTUAL_CPU, -1, 0);
	if (state == RUN_RUNNING)
		return to;
	if (state == RUN_PAUSED)
		to = event_put(to, EVENT_WARM, clock_ns, NULL, 0);
	to = event_put(to, EVENT_AFFINITY, clock_ns, &(int32_t){VIRTUAL_CPU}, sizeof(int32_t));
	if (state == RUN_COOLING)
		to = event_put(to, EVENT_PAUSE, clock_ns, NULL, 0);
	return event_put(to, EVENT_RESUME, clock_ns, NULL, 0);
}

/* Nobody knows how much the ring held, so the loss counts the thread's end alone. */
static uint8_t *put_loss_and_ending(uint8_t *to, uint64_t clock_ns, int wait_status)
{
	uint8_t *end = record_put_number(record_begin(to, RECORD_LOSS), FIELD_EVENTS, 1);
	to = record_finish(to, record_put_number(end, FIELD_ERRNO, ENODATA), clock_ns);
	end = record_put_number(record_begin(to, RECORD_END), FIELD_CAUSE, ENDING_KILLED);
	if (wait_status != STATUS_UNKNOWN)
		end = record_put_number(end, FIELD_STATUS, wait_status);
	return record_finish(to, end, clock_ns);
}

static uint8_t *put_closer(uint8_t *to, const struct scan *scan, int stack,
			   const struct region *region, uint64_t clock_ns)
{
	if (stack == MARK_TYPE_CALL && scan->has_records &&
	    region->value == (uint16_t)region->value)
		return closing_put_call(to, clock_ns, (unsigned)region->value, false, OUTCOME_LOST,
					NULL, NULL);
	if (stack < MARK_TYPE_LIMIT)
		return event_put_mark(to, EVENT_MARK_POP, clock_ns, region->value, stack);
	char model = (char)region->closer;
	size_t size = region->closer == MCV('V', 'T', 'e')   ? 8
		      : region->closer == MCV('6', 'T', 'e') ? 4
							     : 0;
	if (region->is_suspended)
		to = event_put(to, MCV(model, 'T', 'r'), clock_ns, &region->value, size);
	return event_put(to, region->closer, clock_ns, &region->value, size);
}

/* The stack whose top was opened last, or -1 if all are empty. */
static int innermost(const struct thread_rules *thread)
{
	int found = -1;
	uint64_t latest = 0;
	for (int i = 0; i < STACK_COUNT; i++) {
		const struct region_stack *stack = &thread->stacks[i];
		if (stack->depth && stack->regions[stack->depth - 1].offset > latest) {
			latest = stack->regions[stack->depth - 1].offset;
			found = i;
		}
	}
	return found;
}

uint8_t *closers_make(struct scan *scan, int64_t clock_ns, int wait_status, size_t *size)
{
	struct thread_rules *thread = &scan->thread;
	size_t open_count = 0;
	for (int i = 0; i < STACK_COUNT; i++)
		open_count += thread->stacks[i].depth;
	uint8_t *closers = allocate(FIXED_SIZE_LIMIT + open_count * CALL_CLOSER_SIZE_LIMIT);
	uint8_t *to = closers;
	uint64_t raw_ns = (uint64_t)clock_ns - (uint64_t)scan->clock_offset_ns;

	if (!scan->valid_size)
		to = mempcpy(to, STREAM_HEADER, STREAM_HEADER_SIZE);
	if (!thread_rules_end(thread)) {
		to = put_running(to, thread, raw_ns);
		if (thread->is_flushing)
			to = event_put(to, EVENT_FLUSH_END, raw_ns, NULL, 0);
		if (scan->has_records && !scan->has_ending)
			to = put_loss_and_ending(to, raw_ns, wait_status);
		for (int i; (i = innermost(thread)) >= 0;) {
			struct region_stack *stack = &thread->stacks[i];
			to = put_closer(to, scan, i, &stack->regions[--stack->depth], raw_ns);
		}
		to = event_put(to, EVENT_THREAD_END, raw_ns, NULL, 0);
	}
	*size = (size_t)(to - closers);
	return closers;
}
