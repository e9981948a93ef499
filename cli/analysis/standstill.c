#include "cli/analysis/standstill.h"

#include "cli/base/memory.h"

/* A waiter that has not got a released lock by then has lost it to another thread. */
#define WAKE_UP_LIMIT_NS MILLISECONDS(100)

static struct owner *owner_slot(struct standstill *standstill, const struct image *image,
				uint64_t address)
{
	uint64_t hash = (address + image->index) * UINT64_C(0x9e3779b97f4a7c15);
	return &standstill->owners[(hash >> 32) % OWNER_SLOTS];
}

static void note_owner(struct standstill *standstill, struct owner news)
{
	struct owner *known = owner_slot(standstill, news.image, news.address);
	if (known->image == news.image && known->address == news.address) {
		if (known->clock_ns > news.clock_ns)
			return;
		if (!news.taken_at.call && known->tid == news.tid && !known->has_released)
			news.taken_at = known->taken_at;
	}
	*known = news;
}

static void add_stand(struct standstill *standstill, const struct call *call,
		      enum activity activity, uint64_t address, int holder_tid)
{
	struct stand *stand = table_object(&standstill->stands, call->thread->index, sizeof *stand);
	/* Of nested calls, the innermost closes first. */
	if (stand->thread && stand->since_ns >= call->start_ns)
		return;
	*stand = (struct stand){.thread = call->thread,
				.site = site_of(call),
				.in_call = true,
				.is_timed = call_is(call->id, TRAIT_TIMED),
				.effect = call->effect,
				.activity = activity,
				.since_ns = call->start_ns,
				.address = address,
				.file = call->effect == EFFECT_POLL ? NULL : call->file,
				.peer = (int)fields_number(call->fields, FIELD_PEER, -1),
				.tag = (int)fields_number(call->fields, FIELD_TAG, -1),
				.blocker_tid = holder_tid};
	if (call->effect == EFFECT_JOIN)
		stand->blocker = process_find_handle(call->thread->process,
						     fields_number(call->fields, FIELD_THREAD, 0));
}

void standstill_add(struct standstill *standstill, const struct call *call, enum activity activity)
{
	uint64_t address = fields_number(call->fields, FIELD_ADDRESS, 0);
	struct owner news = {call->image, address, call->start_ns, .tid = call->thread->tid};
	if (call->outcome == OUTCOME_UNFINISHED) {
		if (call->effect == EFFECT_EXEC || call->thread->ending == ENDING_EXEC)
			return;
		news.tid = (int)fields_number(call->fields, FIELD_HOLDER, 0);
		add_stand(standstill, call, activity, address, news.tid);
		if (!news.tid)
			return;
	} else if (call->outcome != OUTCOME_RETURNED || call->error || call->result) {
		return;
	} else if (call->effect == EFFECT_UNLOCK) {
		news.has_released = true;
	} else {
		news.clock_ns = call->end_ns;
		news.taken_at = site_of(call);
	}
	note_owner(standstill, news);
}

static void find_holder(struct standstill *standstill, struct stand *stand)
{
	const struct owner *owner = owner_slot(standstill, stand->site.image, stand->address);
	if (owner->image == stand->site.image && owner->address == stand->address) {
		if (owner->clock_ns >= stand->since_ns) {
			stand->blocker_tid = owner->tid;
			stand->blocker_is_guess = owner->has_released;
			if (owner->has_released &&
			    stand->thread->end_ns - owner->clock_ns < WAKE_UP_LIMIT_NS)
				stand->blocker_tid = 0;
		}
		if (owner->tid == stand->blocker_tid && !owner->has_released)
			stand->taken_at = owner->taken_at;
	}
	if (stand->blocker_tid)
		stand->blocker = process_find_tid(stand->thread->process, stand->blocker_tid);
	if (stand->blocker_is_guess && stand->blocker == stand->thread) {
		stand->blocker = NULL;
		stand->blocker_tid = 0;
	}
}

void standstill_thread_end(struct standstill *standstill, const struct thread *thread,
			   const struct live_thread *live)
{
	if (!thread_was_stopped(thread) || table_get(&standstill->stands, thread->index))
		return;
	struct stand *stand = table_object(&standstill->stands, thread->index, sizeof *stand);
	stand->thread = thread;
	stand->site = live->last->site;
	stand->since_ns = live->last->end_ns;
}

bool stand_is_untimed(const struct stand *stand)
{
	if (!stand->in_call || stand->effect == EFFECT_FILE_LOCK)
		return false;
	return (stand->activity == ACTIVITY_LOCK || stand->effect == EFFECT_WAIT ||
		stand->effect == EFFECT_JOIN) &&
	       !stand->is_timed;
}

struct stand *standstill_next(const struct standstill *standstill, const struct stand *stand)
{
	return stand->blocker ? table_get(&standstill->stands, stand->blocker->index) : NULL;
}

/* A thread waits for at most one other, so each walk ends or runs into one cycle. */
static void find_deadlock(struct standstill *standstill, struct stand *stand, size_t visit)
{
	for (; stand && !stand->visit && stand_is_untimed(stand);
	     stand = standstill_next(standstill, stand))
		stand->visit = visit;
	if (!stand || stand->visit != visit)
		return;
	const struct stand *first = stand;
	for (; stand && !stand->is_deadlocked; stand = standstill_next(standstill, stand)) {
		stand->is_deadlocked = true;
		if (stand->thread->index < first->thread->index)
			first = stand;
	}
	ARRAY_APPEND(standstill->deadlocks, standstill->deadlock_count, first);
}

/* Ctrl-C gives the one stack that a hung or spinning thread ever records. */
static void take_signal_stack(struct stand *stand)
{
	const struct process *process = stand->thread->process;
	if (process->fatal_thread != stand->thread || !process->fatal_stack)
		return;
	stand->site = (struct site){process->image, stand->in_call ? stand->site.address : 0,
				    process->fatal_stack, stand->in_call ? stand->site.call : NULL,
				    process->image->module_count};
}

void standstill_finish(struct standstill *standstill)
{
	TABLE_FOR_EACH (entry, &standstill->stands) {
		struct stand *stand = entry->value;
		take_signal_stack(stand);
		if (stand->activity == ACTIVITY_LOCK && stand->address)
			find_holder(standstill, stand);
	}
	for (size_t i = 0; i < standstill->stands.count; i++)
		find_deadlock(standstill, standstill->stands.entries[i].value, i + 1);
}

void standstill_free(struct standstill *standstill)
{
	table_clear(&standstill->stands, free);
	free(standstill->deadlocks);
}
