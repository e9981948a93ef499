#include "cli/analysis/heap_rounds.h"

#include "cli/analysis/pass.h"
#include "cli/base/memory.h"

#include <errno.h>

enum { LEAST_RISING_ROUNDS = 6, LEAST_PILED_BYTES = 512 << 10 };

/* Of the time that the rounds span. A batch job may back off now and then, or have a timer that
 * happens to end while its threads hand work over. */
#define RESTING_SHARE 0.1

static struct heap_rounds *rounds_of(struct table *all, const struct process *process)
{
	struct heap_rounds *rounds = table_object(all, process->index, sizeof *rounds);
	if (rounds->heap != process->image->heap)
		*rounds = (struct heap_rounds){.heap = process->image->heap,
					       .child_count = rounds->child_count};
	return rounds;
}

/* Many reads with no answer between them are one request. */
static bool takes_request(struct heap_rounds *rounds, const struct call *call)
{
	if (call->effect == EFFECT_ACCEPT)
		return call_succeeded(call);
	if (!call->bytes || !opening_is_bound(call->opening))
		return false;
	bool follows_answer = rounds->has_answered;
	rounds->has_answered = call->effect != EFFECT_READ;
	return follows_answer && call->effect == EFFECT_READ;
}

static bool waited_for_timer(const struct call *call)
{
	if (call->outcome != OUTCOME_RETURNED || !fields_number(call->fields, FIELD_TIMEOUT_NS, -1))
		return false;
	return call->effect == EFFECT_SLEEP || (call->effect == EFFECT_POLL && !call->result) ||
	       (call->effect == EFFECT_WAIT && call->error == ETIMEDOUT);
}

void heap_rounds_add_call(struct table *all, const struct analysis *analysis,
			  const struct call *call)
{
	const struct process *process = call->thread->process;
	/* Ranks accept each other and nap, and are one batch job. */
	if (process->rank >= 0 || call->image != process->image)
		return;
	struct heap_rounds *rounds = rounds_of(all, process);
	const struct process_totals *totals = totals_of_process(analysis, process);
	if (takes_request(rounds, call))
		rounds->request_count++;
	else if (waited_for_timer(call) && totals->active_count == 1 && !rounds->child_count)
		rounds->rest_ns += rounds->first_ns ? totals->rest_ns : 0;
	else
		return;
	int64_t bytes = rounds->heap->bytes;
	rounds->rise_count += rounds->first_ns && bytes > rounds->last_bytes;
	rounds->least_bytes = rounds->first_ns ? MIN(rounds->least_bytes, bytes) : bytes;
	rounds->last_bytes = bytes;
	rounds->first_ns = rounds->first_ns ?: call->end_ns;
	rounds->last_ns = call->end_ns;
}

/* While a child runs, its parent may nap only to look for its end. */
void heap_rounds_count_child(struct table *all, const struct thread *thread, int change)
{
	const struct process *parent = thread->process->parent;
	if (!parent || !parent->image->heap || thread != thread->process->first_thread)
		return;
	struct heap_rounds *rounds = rounds_of(all, parent);
	if (change > 0 || rounds->child_count)
		rounds->child_count += change;
}

bool heap_rounds_are_requests(const struct heap_rounds *rounds)
{
	return rounds->request_count >= LEAST_RISING_ROUNDS;
}

bool heap_rounds_pile_up(const struct heap_rounds *rounds, const struct heap *heap)
{
	return rounds && rounds->heap == heap && rounds->rise_count >= LEAST_RISING_ROUNDS &&
	       rounds->last_bytes - rounds->least_bytes >= LEAST_PILED_BYTES &&
	       (heap_rounds_are_requests(rounds) ||
		share_of(rounds->rest_ns, rounds->last_ns - rounds->first_ns) >= RESTING_SHARE);
}
