/* Holds the other threads while one ends the process or its image.
 *
 * Untraced, a fatal signal, an exit or an exec stops them at once. Sealing takes time,
 * so they stop at the edge of their next traced call instead: none begins a call, and
 * one that returns from a call records it first. */
#pragma once

#include "preload/base/process_state.h"

enum gate_reason { GATE_FOR_END = 1, GATE_FOR_EXEC = 2 };

/* For the thread whose tid is in `ending_tid` or `exec_tid`; it alone may pass. */
void gate_close(enum gate_reason reason);
void gate_open_after_exec(void);

/* Before closing for an exec. Those whom a failed one has held get their turn first, or a
 * thread that tries again and again would keep them for ever. */
void gate_await_held(void);

/* Gives the calls that are changing files or making processes a moment to return, so
 * that the trace has their values. */
void gate_await_calls(const struct thread *self);

/* Returns once the exec has failed, or if the process outlives its sealing for long:
 * the keeper may need a lock that a held thread has. The caller holds none of ours. */
void gate_wait(void);

static inline void gate_pass(void)
{
	if (RARELY(process->gate) && !thread_is_guarded())
		gate_wait();
}
