/* Changes of affinity, which the CPU view follows. They are not recorded as calls. */
#include "preload/base/loader.h"
#include "preload/features/cpus.h"
#include "wrappers/wrap.h"

#include <pthread.h>
#include <sched.h>

EXPORT(int, sched_setaffinity, (pid_t tid, size_t size, const cpu_set_t *mask))
{
	int result = NEXT(sched_setaffinity)(tid, size, mask);
	if (result == 0)
		cpus_notice(tid);
	return result;
}

EXPORT(int, pthread_setaffinity_np, (pthread_t handle, size_t size, const cpu_set_t *mask))
{
	/* The kernel makes a thread's clock from its tid. Asked first, because a
	 * detached thread may be gone once it has moved. */
	clockid_t clock;
	bool is_known = LIBC(pthread_getcpuclockid)(handle, &clock) == 0;
	int error = NEXT(pthread_setaffinity_np)(handle, size, mask);
	if (!error && is_known)
		cpus_notice(~(clock >> 3));
	return error;
}
