#include "cli/analysis/wait_graph.h"

#include "cli/base/memory.h"

void wait_graph_add(struct wait_graph *graph, const struct call *call, enum activity activity)
{
	if (call->effect == EFFECT_EXEC || call->thread->ending == ENDING_EXEC)
		return;
	struct stopped_thread *stopped =
		table_object(&graph->threads, call->thread->index, sizeof *stopped);
	/* Of nested calls, the innermost closes first. */
	if (stopped->thread && stopped->since_ns >= call->start_ns)
		return;
	*stopped = (struct stopped_thread){
		.thread = call->thread,
		.site = site_of(call),
		.in_call = true,
		.is_timed = call_is(call->id, TRAIT_TIMED),
		.activity = activity,
		.since_ns = call->start_ns,
		.address = (uint64_t)fields_number(call->fields, FIELD_ADDRESS, 0),
		.file = call->effect == EFFECT_POLL ? NULL : call->file,
		.peer = (int)fields_number(call->fields, FIELD_PEER, -1),
		.tag = (int)fields_number(call->fields, FIELD_TAG, -1),
		.blocker.thread = call->effect == EFFECT_JOIN ? call->partner : NULL};
}

void wait_graph_set_holder(struct wait_graph *graph, const struct thread *thread, int64_t since_ns,
			   const struct holder *holder)
{
	struct stopped_thread *stopped = table_get(&graph->threads, thread->index);
	if (stopped && stopped->since_ns == since_ns && stopped->activity == ACTIVITY_LOCK)
		stopped->blocker = *holder;
}

void wait_graph_thread_end(struct wait_graph *graph, const struct thread *thread,
			   const struct live_thread *live)
{
	if (!thread_was_stopped(thread) || table_get(&graph->threads, thread->index))
		return;
	struct stopped_thread *stopped =
		table_object(&graph->threads, thread->index, sizeof *stopped);
	stopped->thread = thread;
	stopped->site = live->last->site;
	stopped->since_ns = live->last->end_ns;
}

/* Whether only another thread can end the wait. */
static bool stopped_is_untimed(const struct stopped_thread *stopped)
{
	enum call_effect effect = stopped_effect(stopped);
	if (stopped->is_timed || effect == EFFECT_FILE_LOCK)
		return false;
	return stopped->activity == ACTIVITY_LOCK || effect == EFFECT_WAIT || effect == EFFECT_JOIN;
}

struct stopped_thread *wait_graph_next(const struct wait_graph *graph,
				       const struct stopped_thread *stopped)
{
	return stopped->blocker.thread ? table_get(&graph->threads, stopped->blocker.thread->index)
				       : NULL;
}

/* A thread waits for at most one other, so each walk ends or runs into one cycle. */
static void find_deadlock(struct wait_graph *graph, struct stopped_thread *stopped, size_t visit)
{
	for (; stopped && !stopped->visit && stopped_is_untimed(stopped);
	     stopped = wait_graph_next(graph, stopped))
		stopped->visit = visit;
	if (!stopped || stopped->visit != visit)
		return;
	const struct stopped_thread *first = stopped;
	for (; stopped && !stopped->is_deadlocked; stopped = wait_graph_next(graph, stopped)) {
		stopped->is_deadlocked = true;
		if (stopped->thread->index < first->thread->index)
			first = stopped;
	}
	ARRAY_APPEND(graph->deadlocks, graph->deadlock_count, first);
}

/* Ctrl-C gives the one stack that a hung or spinning thread ever records. */
static void take_signal_stack(struct stopped_thread *stopped)
{
	const struct process *process = stopped->thread->process;
	if (process->fatal_thread != stopped->thread || !process->fatal_stack)
		return;
	if (stopped->in_call)
		stopped->site.stack = process->fatal_stack;
	else
		stopped->site = process_fatal_site(process);
}

void wait_graph_finish(struct wait_graph *graph)
{
	TABLE_FOR_EACH (entry, &graph->threads)
		take_signal_stack(entry->value);
	for (size_t i = 0; i < graph->threads.count; i++)
		find_deadlock(graph, graph->threads.entries[i].value, i + 1);
}

void wait_graph_free(struct wait_graph *graph)
{
	table_clear(&graph->threads, free);
	free(graph->deadlocks);
}
