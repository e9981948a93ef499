/* A preloaded wrapper of write, with an LTTng-UST tracepoint on each side. */
// needs: lttng-ust
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/programs/tracepoints.h"

#include "tests/bench/programs/next_write.h"

ssize_t write(int fd, const void *from, size_t size)
{
	/* LTTng wakes its consumer with a write from inside a tracepoint. */
	static __thread __attribute__((tls_model("initial-exec"))) volatile int inside;
	if (inside)
		return next_write(fd, from, size);
	inside = 1;
	lttng_ust_tracepoint(bench, enter, fd);
	ssize_t result = next_write(fd, from, size);
	lttng_ust_tracepoint(bench, leave, (int)result);
	inside = 0;
	return result;
}
