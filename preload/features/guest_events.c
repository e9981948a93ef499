/* A libovni program's events, on their way into the calling thread's ring. */
#include "preload/core/drain.h"
#include "preload/core/emit.h"
#include "preload/core/guard.h"
#include "preload/core/registry.h"
#include "preload/features/cpus.h"
#include "preload/features/guest.h"
#include "writer/clock.h"
#include "writer/placement.h"

#pragma GCC poison malloc free printf

/* Events that are appended together. The program stamps an event before it emits
 * it, so the first and the last are raised to the stream's clock. */
struct batch {
	struct iovec pieces[5];
	size_t count;
	uint8_t *first, *last;
};

static uint64_t later(uint64_t one_ns, uint64_t other_ns)
{
	return one_ns > other_ns ? one_ns : other_ns;
}

static uint64_t raise_clock(uint8_t *event, uint64_t least_ns)
{
	uint64_t clock_ns = later(event_clock(event), least_ns);
	memcpy(event + 4, &clock_ns, sizeof clock_ns);
	return clock_ns;
}

static uint64_t stamp(struct batch *batch, const struct ring *ring)
{
	return raise_clock(batch->last, raise_clock(batch->first, ring->last_clock_ns));
}

static void store_large(struct thread *thread, void *argument)
{
	struct batch *batch = argument;
	drain_around_ring(thread, batch->pieces, batch->count, stamp(batch, thread->appender.ring));
}

static void store(struct thread *thread, struct batch *batch)
{
	size_t size = 0;
	for (size_t i = 0; i < batch->count; i++)
		size += batch->pieces[i].iov_len;
	struct append append;
	enum emit_result result = EMIT_AGAIN;
	while (result == EMIT_AGAIN && emit_prepare(thread, &append)) {
		if (size > append.ring->capacity / 2) {
			guard_run(thread, store_large, batch);
			return;
		}
		append.clock_ns = stamp(batch, append.ring);
		result = emit_try(thread, &append, batch->pieces, batch->count);
	}
}

/* Writes what is held, and then `event`, as one region. A long one becomes several. */
static void store_region(struct thread *thread, struct guest *guest, uint64_t end_ns,
			 struct iovec event, struct iovec data)
{
	uint8_t opener[EVENT_HEADER_SIZE], closer[EVENT_HEADER_SIZE];
	event_put(opener, EVENT_UNORDERED_BEGIN, guest->region_ns, NULL, 0);
	event_put(closer, EVENT_UNORDERED_END, later(end_ns, guest->latest_ns), NULL, 0);
	store(thread, &(struct batch){{{opener, sizeof opener},
				       {guest->held, guest->held_size},
				       event,
				       data,
				       {closer, sizeof closer}},
				      5,
				      opener,
				      closer});
	guest->held_size = 0;
}

static void hold(struct thread *thread, struct guest *guest, struct iovec event, struct iovec data)
{
	guest->latest_ns = later(guest->latest_ns, event_clock(event.iov_base));
	if (guest->held_size + event.iov_len + data.iov_len > sizeof guest->held) {
		store_region(thread, guest, clock_now(), event, data);
		return;
	}
	uint8_t *to = guest->held + guest->held_size;
	memcpy(to, event.iov_base, event.iov_len);
	memcpy(to + event.iov_len, data.iov_base, data.iov_len);
	guest->held_size += event.iov_len + data.iov_len;
}

void guest_flush(struct guest *guest)
{
	struct thread *thread = guest_thread();
	if (thread && guest->held_size)
		store_region(thread, guest, clock_now(), (struct iovec){0}, (struct iovec){0});
}

static enum program_state state_now(const struct ring *ring)
{
	return placement_state_at(ring, state_head(ring->state));
}

/* The thread began before the program's OHx and goes on after its OHe, so those two
 * only move it: to the program's CPU, and back to the virtual one. */
static void change_state(struct thread *thread, void *argument)
{
	const uint8_t *event = argument;
	uint8_t events[RETURN_SIZE_LIMIT], *end;
	struct append append;
	if (thread->cpus.watched && emit_prepare(thread, &append)) {
		append.clock_ns = event_clock(event);
		cpus_catch_up(thread, &append);
	}
	if (!emit_reserve(thread, sizeof events))
		return;
	/* Whoever seals must find the event and the state that it leads to, or neither. */
	lock_take(&thread->lock, LOCK_FOREVER);
	struct ring *ring = thread->appender.ring;
	uint64_t clock_ns = later(event_clock(event), ring->last_clock_ns);
	uint32_t mcv = event_mcv(event);
	if (mcv == EVENT_THREAD_START)
		end = event_put(events, EVENT_AFFINITY, clock_ns, event + EVENT_HEADER_SIZE, 4);
	else if (mcv == EVENT_THREAD_END)
		end = placement_put_return(events, clock_ns, state_now(ring));
	else
		end = event_put(events, mcv, clock_ns, NULL, 0);
	size_t size = (size_t)(end - events);
	placement_announce(ring, state_head(ring->state) + size,
			   mcv == EVENT_COOL	? PROGRAM_COOLING
			   : mcv == EVENT_PAUSE ? PROGRAM_PAUSED
			   : mcv == EVENT_WARM	? PROGRAM_WARMING
						: PROGRAM_RUNNING);
	emit_reserved(thread, events, size, clock_ns);
	lock_release(&thread->lock);
}

static bool changes_state(uint32_t mcv, size_t size)
{
	return (mcv == EVENT_THREAD_START && size >= MOVE_SIZE) || mcv == EVENT_THREAD_END ||
	       mcv == EVENT_COOL || mcv == EVENT_PAUSE || mcv == EVENT_WARM || mcv == EVENT_RESUME;
}

/* No event of the ovni model may follow a KCO, so it waits for its KCI. */
static void take_switch(struct thread *thread, struct guest *guest, const uint8_t *event)
{
	if (event_mcv(event) == EVENT_SWITCH_OUT) {
		guest->out_ns = event_clock(event);
		return;
	}
	uint8_t pair[2 * EVENT_HEADER_SIZE];
	uint8_t *second = event_put(pair, EVENT_SWITCH_OUT, guest->out_ns, NULL, 0);
	event_put(second, EVENT_SWITCH_IN, event_clock(event), NULL, 0);
	store(thread, &(struct batch){{{pair, sizeof pair}}, 1, pair, second});
}

void guest_emit(struct guest *guest, const uint8_t *given, size_t size, struct iovec data)
{
	struct thread *thread = guest_thread();
	if (!thread)
		return;
	guest_enter_loom(NULL);
	uint8_t event[EVENT_HEADER_SIZE + EVENT_PAYLOAD_LIMIT];
	memcpy(event, given, size);
	uint32_t mcv = event_mcv(event);
	bool is_mark = (mcv & UINT16_MAX) == MCV('O', 'M', 0) && size == MARK_EVENT_SIZE;
	if (is_mark) {
		int32_t type = guest_mark_type((int32_t)load_u32(event + size - sizeof type));
		memcpy(event + size - sizeof type, &type, sizeof type);
	} else if (state_waiting(thread->appender.ring->state)) {
		/* It comes from inside a call of ours, but needs the state that it left. */
		emit_abandon_all(thread);
	}

	if (changes_state(mcv, size)) {
		guard_run(thread, change_state, event);
	} else if (mcv == EVENT_UNORDERED_BEGIN) {
		guest->in_region = true;
		guest->region_ns = event_clock(event);
	} else if (mcv == EVENT_UNORDERED_END) {
		if (guest->held_size)
			store_region(thread, guest, event_clock(event), (struct iovec){0},
				     (struct iovec){0});
		guest->in_region = false;
	} else if (guest->in_region) {
		hold(thread, guest, (struct iovec){event, size}, data);
	} else if (mcv == EVENT_SWITCH_OUT || mcv == EVENT_SWITCH_IN) {
		take_switch(thread, guest, event);
	} else {
		store(thread,
		      &(struct batch){{{event, size}, data}, data.iov_len ? 2 : 1, event, event});
	}
}

bool guest_allows_wait(const struct thread *thread, unsigned id)
{
	return state_now(thread->appender.ring) == PROGRAM_RUNNING &&
	       !(process->program_writes_mpi && call_table[id].group == GROUP_MPI);
}
