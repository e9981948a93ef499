#include "base/system.h"
#include "preload/base/own_memory.h"
#include "preload/base/process_state.h"

#include <sys/mman.h>

__thread struct thread_local_state this_thread;
struct process process_before_start;
struct process *process = &process_before_start;
atomic_bool process_is_sandboxed;

void *process_allocate(size_t size)
{
	/* MAP_STACK keeps huge pages away, which would make each cost its whole size. */
	long memory =
		own_memory_map(size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
	if (memory < 0)
		return NULL;
	SYSTEM(madvise, memory, size, MADV_WIPEONFORK);
	return (void *)memory;
}

bool process_is_own(void)
{
	/* An untraced process may be under any filter, and makes no system call of ours. */
	return process->pid && !sandbox_forbids_tracing() && process->pid == SYSTEM(getpid);
}
