/* The system's libunwind, opened at run time and kept from harming the program. */
#pragma once

#include "preload/base/thread_state.h"

#include <link.h>

/* From the constructor. Does nothing unless every call is to get a stack. */
void libunwind_load(struct thread *thread);

/* In a guarded section, at a point where the program's malloc may be called. */
void libunwind_prepare_thread(struct thread *thread);

/* For good: its pipe is gone, or a thread that did not survive a fork may hold its lock. */
void libunwind_give_up(void);

/* What libunwind gets from the wrappers of pipe2 and dl_iterate_phdr. */
int libunwind_make_pipe(int ends[2], int flags);
int libunwind_visit_object(int (*visit)(struct dl_phdr_info *, size_t, void *), void *search);

/* For a thread that is `libunwind_ready`. Returns the number of frames; 0 if it was given up. */
int libunwind_walk(void **frames, int limit);

/* Round a walk: libunwind calls read and msync, at which a pending cancellation would act. */
int libunwind_hold_cancellation(const struct thread *thread);
void libunwind_restore_cancellation(int state);
