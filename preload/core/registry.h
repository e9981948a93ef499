/* The places of a process's threads. Signals must be blocked throughout. */
#pragma once

#include "preload/base/process_state.h"

/* Gives up, returning false, after about `patience_ms`. Sleeps while it waits,
 * so that a holder of lower priority can run. */
bool lock_take(atomic_int *lock, long patience_ms);
void lock_release(atomic_int *lock);

/* Also waits while another thread is about to exec: whatever changed the trace
 * now would undo the ending that the exec relies on. */
void lock_take_between_execs(atomic_int *lock);

#define LOCK_FOREVER (1L << 40)

/* A place in THREAD_STARTING, or NULL. */
struct thread *registry_claim(void);

/* Makes the place free, or keeps it as stranded. */
void registry_return(struct thread *thread, bool stranded);

/* Both add what a ring without a stream has held to `loss`; the second gives it up. */
void registry_count_loss(struct thread *thread, struct ring_loss *loss);
void registry_write_off(struct thread *thread, struct ring_loss *loss);

/* The list only grows, so it may be walked without the lock. */
#define FOR_EACH_THREAD(thread) \
	for (struct thread * (thread) = process->threads; (thread); (thread) = (thread)->next)
