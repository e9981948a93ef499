/* A library whose constructor takes 200 ms, as SLOW_START says. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SLOW_NS = 200000000 };

static long long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((constructor)) static void start_slowly(void)
{
	const char *how = getenv("SLOW_START");
	if (!how)
		return;
	/* A traced call starts the tracer before its own constructor does. */
	if (!strcmp(how, "calls"))
		fsync(-1);
	/* clock_gettime is not traced, and sleep would be. */
	for (long long end_ns = now_ns() + SLOW_NS; now_ns() < end_ns;)
		continue;
}
