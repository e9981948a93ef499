/* The floor of a call with ovnitrace's promises: it has its values, a drain is safe from signals
 * and needs no lasting descriptor, and contention and the heap can be traced. */
enum { KEEPS_VALUES = 1, PARTS = 1 };

#include "tests/bench/programs/floor.h"

#include <signal.h>
#include <stdlib.h>

static void drain(bool is_last)
{
	(void)is_last;
	sigset_t all, before;
	CHECK(sigfillset(&all) == 0 && pthread_sigmask(SIG_SETMASK, &all, &before) == 0);
	int fd = open(ring.stream_name, O_WRONLY | O_APPEND);
	write_lap(fd, ring.start, ring.head - ring.start);
	CHECK(close(fd) == 0);
	ring.head = ring.start;
	CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
}

#define PASS_ON(type, name, parameter_type) \
	static type (*next_##name)(parameter_type); \
	static __attribute__((noinline, cold)) type find_##name(parameter_type argument) \
	{ \
		next_##name = dlsym(RTLD_NEXT, #name); \
		return next_##name(argument); \
	} \
	type name(parameter_type argument) \
	{ \
		return next_##name ? next_##name(argument) : find_##name(argument); \
	}

PASS_ON(void *, malloc, size_t)
PASS_ON(void, free, void *)
PASS_ON(int, pthread_mutex_lock, pthread_mutex_t *)
PASS_ON(int, pthread_mutex_unlock, pthread_mutex_t *)
