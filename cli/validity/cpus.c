/* Which thread runs on which CPU. A physical CPU runs one at a time. */
#include "cli/base/memory.h"
#include "cli/validity/system.h"

static int tid_of(const struct system *system, const struct system_thread *thread)
{
	return system->trace.streams[thread - system->threads].tid;
}

static bool place(struct system *system, struct system_thread *thread, enum run_state state,
		  int cpu, struct fault *fault)
{
	struct system_loom *loom = thread->loom;
	if (!loom->runners)
		loom->runners = allocate_array(loom->cpus.count, sizeof(struct system_thread *));
	bool occupies = state == RUN_RUNNING && cpu != VIRTUAL_CPU;
	if (occupies && loom->runners[cpu] && loom->runners[cpu] != thread)
		return refuse(fault, RULE_OVERSUBSCRIBED,
			      "threads %d and %d would both run on the CPU with index %d",
			      tid_of(system, loom->runners[cpu]), tid_of(system, thread), cpu);
	if (thread->state == RUN_RUNNING && thread->cpu != VIRTUAL_CPU)
		loom->runners[thread->cpu] = NULL;
	if (occupies)
		loom->runners[cpu] = thread;
	thread->state = state;
	thread->cpu = cpu;
	return true;
}

/* In the caller's process if it is there, else in any of the loom. */
static struct system_thread *find_thread(struct system *system, const struct system_thread *caller,
					 int tid)
{
	size_t found = (size_t)table_get(&caller->process->threads, tid);
	const struct table *processes = &caller->loom->processes;
	for (size_t i = 0; i < processes->count && !found; i++) {
		const struct system_process *process = processes->entries[i].value;
		found = (size_t)table_get(&process->threads, tid);
	}
	return found ? &system->threads[found - 1] : NULL;
}

static bool move_other(struct system *system, const struct system_thread *caller, int cpu, int tid,
		       struct fault *fault)
{
	struct system_thread *thread = find_thread(system, caller, tid);
	if (!thread || thread->state == RUN_NEW || thread->state == RUN_DEAD)
		return refuse(fault, RULE_CPU, "no thread %d is alive in the loom", tid);
	if (thread->cpu == cpu)
		return refuse(fault, RULE_CPU, "thread %d is on the CPU with index %d already", tid,
			      cpu);
	return place(system, thread, thread->state, cpu, fault);
}

/* The emulator takes a jumbo's length for the start of its payload. */
static int32_t payload_word(const struct event *event, size_t index)
{
	if (event->is_jumbo && index == 0)
		return (int32_t)event->payload_size;
	return (int32_t)load_u32(event->payload + 4 * (index - event->is_jumbo));
}

bool cpus_take(struct system *system, const struct event *event, struct fault *fault)
{
	struct system_thread *thread = &system->threads[event->stream->index];
	if (event->mcv == EVENT_THREAD_START)
		return place(system, thread, RUN_RUNNING, payload_word(event, 0), fault);
	if (event->mcv == EVENT_AFFINITY)
		return place(system, thread, thread->state, payload_word(event, 0), fault);
	if (event->mcv == EVENT_REMOTE_AFFINITY)
		return move_other(system, thread, payload_word(event, 0), payload_word(event, 1),
				  fault);
	const struct event_info *info = event_info_find(event->mcv);
	if (info && info->role == ROLE_SET && info->channel == ON_THREAD)
		return place(system, thread, info->value, thread->cpu, fault);
	return true;
}
