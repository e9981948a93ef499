/* Emptying rings from inside the process. All but drain_make_room() are for
 * guarded sections. */
#pragma once

#include "preload/base/thread_state.h"
#include "writer/stream.h"

/* A ring that cannot drain gives up one of so many equal parts at a time. */
enum { DROP_FRACTION = 8 };

/* So much of a ring is used before it is made ready for more; see struct appender. */
enum { FIRST_COLD_HEAD = 32 << 10 };

/* Lets the owner append `size` bytes: drains the ring or, in flight mode and
 * when the disk fails, drops its oldest events. False if the ring is sealed. */
bool drain_make_room(struct thread *thread, size_t size);

/* For the owner: stores events that are too large for its ring (see stream_append()). */
void drain_around_ring(struct thread *thread, struct iovec *parts, size_t count, uint64_t clock_ns);

/* Seals the stream of a thread that has ended. On failure its ring stays in use. */
void drain_seal_ended(struct thread *thread);

/* The caller holds the thread's lock. A `final` seal ends the ring's use.
 * Returns a negative errno, after a warning. */
int drain_seal(const struct stream_home *home, struct thread *thread, const struct closing *closing,
	       bool final);

/* After a failed exec, whose preparation removed the rings' file: copies any
 * thread's ring to a new one, for the owner to move to when it next appends. */
void drain_copy_ring(struct thread *thread);
