/* What MPI, OpenMP and libovni change about the recording of an ordinary call. */
#pragma once

#include "calls/table.h"
#include "preload/base/process_state.h"
#include "preload/features/guest.h"
#include "preload/features/omp_runtime.h"

/* An MPI library waits by polling, millions of times a second. What it opens,
 * closes and starts is kept, since readers follow descriptors and threads. */
static inline bool runtime_is_polling(const struct thread *thread, const struct call *call)
{
	if (thread->mpi.frame <= call->frame)
		return false;
	const struct call_info *info = &call_table[call->id];
	if (info->effect == EFFECT_READ || info->effect == EFFECT_WRITE)
		return !thread->mpi.shows_io;
	return info->group == GROUP_POLL || info->group == GROUP_SLEEP ||
	       info->group == GROUP_SYNC || info->group == GROUP_LOCKS || info->group == GROUP_MEM;
}

/* LLVM's runtime waits by yielding and on locks of its own, which our calls for
 * OpenMP already stand for. */
static inline bool runtime_is_waiting(unsigned open_id, const struct call *call)
{
	int group = call_table[call->id].group;
	return call_table[open_id].group == GROUP_OMP &&
	       (group == GROUP_SLEEP || group == GROUP_SYNC || group == GROUP_LOCKS) &&
	       omp_runtime_holds(call->site);
}

static inline bool runtime_allows_wait(const struct thread *thread, unsigned id)
{
	return !process->has_guest || guest_allows_wait(thread, id);
}
