/* The floor of a call with ovnitrace's promises: it has its values, a drain is safe from signals
 * and needs no lasting descriptor, and contention and the heap can be traced. */
enum { KEEPS_VALUES = 1, PARTS = 1 };

#include "tests/bench/programs/floor.h"
#include "tests/bench/programs/passing_on.h"

#include <signal.h>

static void drain(bool is_last)
{
	(void)is_last;
	sigset_t all, before;
	CHECK(sigfillset(&all) == 0 && pthread_sigmask(SIG_SETMASK, &all, &before) == 0);
	int fd = open_file(ring.tid, "obs", O_APPEND);
	write_lap(fd, ring.start, ring.head - ring.start);
	CHECK(close(fd) == 0);
	ring.head = ring.start;
	CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
}
