/* As preload/call/quick.h, for an outermost call of the MPI model. These lie between the
 * arrival of a message and the sending of its reply. */
#pragma once

#include "preload/call/quick.h"

#if defined(__x86_64__)
ALWAYS_INLINE bool quick_enter_mpi(struct thread *thread, struct call *call)
{
	struct ring *ring = thread->appender.quick_ring;
	if (!ring || !call->waits)
		return false;
	uint64_t state = atomic_load_explicit(&ring->state, memory_order_acquire), clock_ns;
	if (state_depth(state) || state_head(state) + MPI_EVENT_SIZE > thread->quick_limit ||
	    !modules_is_known(thread, call->site) || !clock_from_counter(&clock_ns))
		return false;
	clock_ns = clock_ns > ring->last_clock_ns ? clock_ns : ring->last_clock_ns;
	quick_note_entry(&ring->open[0], call, clock_ns);
	if (!append_mpi_enter(&thread->appender, ring, state, clock_ns, call->id))
		return false;
	call->thread = thread;
	call->state = state_of(state_head(state) + MPI_EVENT_SIZE, 1, 1);
	call->start_ns = clock_ns;
	return true;
}

/* Closes a call that succeeded, and moved one message in MPI_COMM_WORLD. */
ALWAYS_INLINE bool quick_leave_message(const struct call *call, int peer, int tag, int64_t bytes)
{
	struct thread *thread = call->thread;
	struct ring *ring = thread->appender.ring;
	if ((uint16_t)call->state != state_of(0, 1, 1) || thread != this_thread.thread || !ring ||
	    state_head(call->state) + MPI_SHORT_EXIT_SIZE > thread->quick_limit ||
	    peer != (uint16_t)peer || tag < 0 || bytes != (uint32_t)bytes || call->site >> 48)
		return false;
	uint64_t end_ns = quick_end_clock(call);
	struct short_message values = {call->site | (uint64_t)peer << 48, (uint32_t)bytes,
				       (uint32_t)tag};
	return end_ns - call->start_ns < settings.stack_threshold_ns &&
	       append_mpi_leave(&thread->appender, ring, call->state, end_ns, call->id, values);
}
#else
#define quick_enter_mpi(...) false
#define quick_leave_message(...) false
#endif
