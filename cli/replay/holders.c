/* Who holds the lock for which a thread still waits when its stream stops. The wait
 * names the holder at its start; the calls of other threads may tell of a later one. */
#include "cli/replay/links.h"

/* A waiter that has not got a released lock by then has lost it to another thread. */
enum { WAKE_UP_LIMIT_NS = 100 * 1000 * 1000, LOCK_SLOTS = 4096 };

/* The latest that is known of a lock. */
struct lock {
	const struct image *image;
	uint64_t address;
	int64_t clock_ns;
	int tid;
	bool is_released;
	struct site taken_at;
};

struct holders {
	/* A cache: without news of a lock, the holder at the start of a wait counts. */
	struct lock locks[LOCK_SLOTS];
	/* The unfinished waits, each with its lock as it found it. */
	struct waiter {
		struct thread *thread;
		struct lock lock;
	} * waiters;
	size_t waiter_count;
};

struct holders *holders_open(void)
{
	return allocate(sizeof(struct holders));
}

static struct lock *slot_of(struct holders *holders, const struct lock *lock)
{
	uint64_t hash = (lock->address + lock->image->index) * UINT64_C(0x9e3779b97f4a7c15);
	return &holders->locks[(hash >> 32) % LOCK_SLOTS];
}

static bool is_same_lock(const struct lock *a, const struct lock *b)
{
	return a->image == b->image && a->address == b->address;
}

void holders_call_end(struct holders *holders, const struct call *call)
{
	struct lock news = {call->image, (uint64_t)fields_number(call->fields, FIELD_ADDRESS, 0),
			    call->start_ns, .tid = call->thread->tid};
	if (call->outcome == OUTCOME_UNFINISHED) {
		if (!call->waited || !news.address || call->thread->ending == ENDING_EXEC)
			return;
		news.tid = (int)fields_number(call->fields, FIELD_HOLDER, 0);
		ARRAY_APPEND(holders->waiters, holders->waiter_count,
			     (struct waiter){call->thread, news});
		if (!news.tid)
			return;
	} else if (!call_succeeded(call) || call->result) {
		return;
	} else if (call->effect == EFFECT_UNLOCK) {
		news.is_released = true;
	} else {
		news.clock_ns = call->end_ns;
		news.taken_at = site_of(call);
	}

	struct lock *known = slot_of(holders, &news);
	if (is_same_lock(known, &news)) {
		if (known->clock_ns > news.clock_ns)
			return;
		if (!news.taken_at.call && known->tid == news.tid && !known->is_released)
			news.taken_at = known->taken_at;
	}
	*known = news;
}

static struct holder holder_for(struct holders *holders, const struct waiter *waiter)
{
	struct holder holder = {.tid = waiter->lock.tid};
	const struct lock *known = slot_of(holders, &waiter->lock);
	if (is_same_lock(known, &waiter->lock)) {
		if (known->clock_ns >= waiter->lock.clock_ns) {
			bool may_be_waking =
				known->is_released &&
				waiter->thread->end_ns - known->clock_ns < WAKE_UP_LIMIT_NS;
			holder.tid = may_be_waking ? 0 : known->tid;
			holder.is_guess = known->is_released;
		}
		if (known->tid == holder.tid && !known->is_released)
			holder.taken_at = known->taken_at;
	}
	if (holder.tid)
		holder.thread = process_find_tid(waiter->thread->process, holder.tid);
	return holder.is_guess && holder.thread == waiter->thread ? (struct holder){0} : holder;
}

void holders_finish(struct holders *holders, const struct replay_state *state)
{
	if (!holders)
		return;
	for (size_t i = 0; i < holders->waiter_count; i++) {
		const struct waiter *waiter = &holders->waiters[i];
		struct holder holder = holder_for(holders, waiter);
		state->hooks.still_locked_out(state->context, waiter->thread, waiter->lock.clock_ns,
					      &holder);
	}
	free(holders->waiters);
	free(holders);
}
