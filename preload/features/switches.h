/* Context switches, under OVNITRACE_SWITCHES. The kernel reports them to a buffer
 * of each thread, which writes them to its stream before its next event. Leaving
 * the CPU and coming back are appended together, so no event can lie between.
 * All but switches_are_due() are for the thread's own guarded sections. */
#pragma once

#include "preload/base/thread_state.h"

void switches_begin(struct thread *thread);
void switches_end(struct thread *thread);

/* Whether the thread left its CPU before `clock_ns`, and its stream does not say so. */
bool switches_are_due(const struct thread *thread, uint64_t clock_ns);
void switches_record(struct thread *thread, uint64_t until_ns);
