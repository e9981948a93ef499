#include "preload/core/gate.h"

#include "base/system.h"
#include "calls/table.h"
#include "preload/core/guard.h"
#include "preload/core/registry.h"
#include "writer/clock.h"

enum {
	/* Naps grow, or thousands of held threads would starve the one that seals. */
	NAP_LEAST_NS = 100000,
	NAP_MOST_NS = 50000000,
	/* For a released thread to run in. */
	TURN_NS = 1000000,
	/* A call that is older than this is blocked, and is left unfinished. */
	CALL_PATIENCE_NS = 100000000,
};

#define GATE_PATIENCE_NS 5000000000LL

void gate_close(enum gate_reason reason)
{
	/* Paired with guard_refresh_quick_limit(): one of the two sees the other's store. */
	process->gate |= reason;
	FOR_EACH_THREAD (thread) {
		thread->appender.quick_ring = NULL;
		thread->quick_limit = 0;
	}
}

void gate_open_after_exec(void)
{
	process->gate &= ~GATE_FOR_EXEC;
	/* With no limit, a thread's next call works out the quick one again. */
	FOR_EACH_THREAD (thread)
		thread->appender.limit = 0;
}

void gate_await_held(void)
{
	if (!process->held_count)
		return;
	uint64_t until_ns = clock_now() + 2L * NAP_MOST_NS;
	while (process->held_count && clock_now() < until_ns)
		system_nap(NAP_LEAST_NS);
	system_nap(TURN_NS);
}

void gate_await_calls(const struct thread *self)
{
	FOR_EACH_THREAD (thread) {
		const struct ring *ring = thread->appender.ring;
		if (thread == self || thread->state != THREAD_LIVE || !ring)
			continue;
		uint64_t state = ring->state;
		unsigned depth = state_depth(state);
		if (!depth || state_waiting(state) ||
		    !effect_leaves_a_change(call_table[ring->open_ids[depth - 1]].effect))
			continue;
		uint64_t until_ns = ring->open[depth - 1].start_ns + CALL_PATIENCE_NS;
		while (state_depth(ring->state) == depth && clock_now() < until_ns)
			system_nap(NAP_LEAST_NS);
	}
}

static bool holds(int tid)
{
	int gate = process->gate;
	return gate && tid != (gate & GATE_FOR_END ? process->ending_tid : process->exec_tid);
}

static bool is_sealing(void)
{
	return process->state == PROCESS_ENDING ||
	       (process->gate == GATE_FOR_EXEC && !process->exec_is_sealed);
}

void gate_wait(void)
{
	if (!process->gate || !process_is_own())
		return;
	int tid = (int)SYSTEM(gettid);
	/* The program's handlers must not run either. */
	uint64_t mask = guard_block_signals();
	process->held_count++;
	for (int64_t nap_ns = NAP_LEAST_NS, waited_ns = 0; holds(tid);) {
		system_nap(nap_ns);
		waited_ns = is_sealing() ? 0 : waited_ns + nap_ns;
		if (waited_ns > GATE_PATIENCE_NS)
			process->gate = 0;
		nap_ns = 2 * nap_ns < NAP_MOST_NS ? 2 * nap_ns : NAP_MOST_NS;
	}
	process->held_count--;
	guard_restore_signals(mask);
}
