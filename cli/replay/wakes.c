/* A wait is ended by the latest wake of its address that began while it lasted.
 * A call's address is known only at its end, and a waker often returns after its
 * waiter does, so a finished wait stays undecided while wakes are in progress.
 * When too many are undecided at once, the oldest is settled with what is known. */
#include "cli/replay/links.h"

#include <pthread.h>

enum { WAKE_SET_BITS = 12, WAKES_PER_SET = 8, UNDECIDED_LIMIT = 256 };

struct wake {
	/* NULL in an empty place. */
	struct thread *thread;
	uint64_t address;
	int64_t start_ns;
	bool wakes_many;
};

struct wait {
	struct thread *thread;
	uint64_t address;
	int64_t start_ns, end_ns;
	/* Wakes of its process that were in progress at its end, and still are. */
	size_t awaited;
};

struct wakes {
	const struct links *links;
	/* A cache of recent wakes, by address. */
	struct wake recent[1 << WAKE_SET_BITS][WAKES_PER_SET];
	/* Oldest first. */
	struct wait undecided[UNDECIDED_LIMIT];
	size_t undecided_count;
	/* By process index. */
	size_t *open_wakes, process_count;
};

struct wakes *wakes_open(const struct links *links)
{
	struct wakes *wakes = allocate(sizeof *wakes);
	wakes->links = links;
	return wakes;
}

void wakes_close(struct wakes *wakes)
{
	free(wakes->open_wakes);
	free(wakes);
}

static bool may_wake(const struct call *call)
{
	return call->effect == EFFECT_WAKE || call->effect == EFFECT_UNLOCK ||
	       call_is(call->id, TRAIT_BARRIER);
}

static size_t *open_wakes(struct wakes *wakes, const struct thread *thread)
{
	return ARRAY_AT(wakes->open_wakes, wakes->process_count, thread->process->index);
}

void wakes_call_begin(struct wakes *wakes, const struct call *call)
{
	if (may_wake(call))
		++*open_wakes(wakes, call->thread);
}

static struct wake *wake_set(struct wakes *wakes, const struct thread *thread, uint64_t address)
{
	uint64_t hash = (address + thread->process->index) * 0x9e3779b97f4a7c15;
	return wakes->recent[hash >> (64 - WAKE_SET_BITS)];
}

static bool may_have_ended(const struct wake *wake, const struct wait *wait)
{
	if (!wake->thread || wake->thread == wait->thread || wake->address != wait->address)
		return false;
	return wake->thread->process == wait->thread->process && wake->start_ns >= wait->start_ns &&
	       wake->start_ns <= wait->end_ns;
}

static void decide(struct wakes *wakes, const struct wait *wait)
{
	struct wake *set = wake_set(wakes, wait->thread, wait->address), *latest = NULL;
	for (struct wake *wake = set; wake < set + WAKES_PER_SET; wake++)
		if (may_have_ended(wake, wait) && (!latest || wake->start_ns > latest->start_ns))
			latest = wake;
	if (!latest)
		return;
	links_emit(wakes->links,
		   (struct link){LINK_WAKE, latest->thread, wait->thread, latest->start_ns,
				 wait->end_ns, wait->end_ns - wait->start_ns});
	if (!latest->wakes_many)
		*latest = (struct wake){0};
}

static void remember_wake(struct wakes *wakes, const struct call *call, uint64_t address)
{
	struct wake *set = wake_set(wakes, call->thread, address), *oldest = set;
	for (struct wake *wake = set; wake < set + WAKES_PER_SET && oldest->thread; wake++)
		if (!wake->thread || wake->start_ns < oldest->start_ns)
			oldest = wake;
	*oldest = (struct wake){call->thread, address, call->start_ns,
				call_is(call->id, TRAIT_WAKES_ALL)};
}

static void release_undecided(struct wakes *wakes, const struct call *wake)
{
	size_t kept = 0, still_open = --*open_wakes(wakes, wake->thread);
	for (size_t i = 0; i < wakes->undecided_count; i++) {
		struct wait *wait = &wakes->undecided[i];
		bool is_of_process = wait->thread->process == wake->thread->process;
		if (is_of_process && wake->start_ns <= wait->end_ns)
			wait->awaited--;
		if (is_of_process && (!still_open || !wait->awaited))
			decide(wakes, wait);
		else
			wakes->undecided[kept++] = *wait;
	}
	wakes->undecided_count = kept;
}

static void end_wait(struct wakes *wakes, const struct call *call, uint64_t address)
{
	struct wait wait = {call->thread, address, call->start_ns, call->end_ns,
			    *open_wakes(wakes, call->thread)};
	if (!wait.awaited) {
		decide(wakes, &wait);
		return;
	}
	if (wakes->undecided_count == UNDECIDED_LIMIT) {
		decide(wakes, wakes->undecided);
		memmove(wakes->undecided, wakes->undecided + 1,
			--wakes->undecided_count * sizeof wait);
	}
	wakes->undecided[wakes->undecided_count++] = wait;
}

void wakes_call_end(struct wakes *wakes, const struct call *call)
{
	bool succeeded = call_succeeded(call);
	uint64_t address = (uint64_t)fields_number(call->fields, FIELD_ADDRESS, 0);
	if (may_wake(call)) {
		/* A barrier is opened by the last to arrive, whom glibc calls serial. */
		bool woke = !call_is(call->id, TRAIT_BARRIER) ||
			    call->result == PTHREAD_BARRIER_SERIAL_THREAD;
		if (succeeded && address && woke)
			remember_wake(wakes, call, address);
		release_undecided(wakes, call);
		if (woke)
			return;
	}
	bool is_lock = call->effect == EFFECT_LOCK || call->effect == EFFECT_READ_LOCK;
	if (succeeded && address && (call->effect == EFFECT_WAIT || (is_lock && call->waited)))
		end_wait(wakes, call, address);
}
