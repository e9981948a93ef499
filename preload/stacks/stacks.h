/* Call stacks, each distinct one stored once in an image.
 *
 * libgcc's unwinder, linked in, needs no descriptor, lock or allocation, and so
 * is the default. libunwind is much faster but needs all three; it serves
 * OVNITRACE_STACKS=all, in threads where it could be made ready. */
#pragma once

#include "preload/base/thread_state.h"

struct stack_table *stacks_create(void);

enum stack_start { STACK_FROM_CALLER, STACK_FROM_SIGNAL };

/* In a guarded section: stores the calling thread's stack and returns its id, or 0. */
uint64_t stacks_record(struct thread *thread, enum stack_start start);

/* The same from its caller on, for a wrapper. */
uint64_t stacks_record_caller(struct thread *thread);

/* In a guarded section: whether a frame of the calling thread lies in the range. */
bool stacks_pass_through(uintptr_t start, size_t size);
