/* The CPU view: a thread that may run on one CPU only is shown there, if no other
 * thread of the loom is (see writer/placement.h).
 *
 * Any thread may decide on a move and leave it in the ring of the thread that
 * moves. That one, or whoever seals its stream, writes the event at the move's time.
 * All but the first two functions are for guarded sections. */
#pragma once

#include "preload/base/thread_state.h"

#include <pthread.h>

/* Before a thread is created with these, which may pin it. */
void cpus_expect(const pthread_attr_t *attributes);

/* After the affinity of `tid` (0: the caller) has changed. */
void cpus_notice(int tid);

/* At the start of a thread, and whenever its affinity may have changed unseen. */
void cpus_begin(struct thread *thread);
void cpus_review(struct thread *thread);

/* Leaves the thread's CPU to others, until the next cpus_review(). */
void cpus_leave(struct thread *thread);
void cpus_end(struct thread *thread);
