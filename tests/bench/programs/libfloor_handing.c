/* The best that draining from outside can do for one thread's calls, with their values: a helper
 * writes one half of the ring while the thread fills the other. Being a thread, the helper needs
 * no mapping of its own, and nothing here outlasts its death. */
enum { KEEPS_VALUES = 1, PARTS = 2 };

#include "tests/bench/programs/floor.h"

#include <semaphore.h>

static struct {
	sem_t is_full, is_written;
	int fd;
	const uint8_t *start;
	ssize_t size;
} half;

static void *write_halves(void *unused)
{
	while (sem_post(&half.is_written) == 0 && sem_wait(&half.is_full) == 0)
		write_lap(half.fd, half.start, half.size);
	return unused;
}

static void drain(bool is_last)
{
	if (!half.start) {
		pthread_t helper;
		CHECK(sem_init(&half.is_full, 0, 0) == 0 && sem_init(&half.is_written, 0, 0) == 0);
		CHECK(pthread_create(&helper, NULL, write_halves, NULL) == 0);
	}
	CHECK(sem_wait(&half.is_written) == 0);
	half.fd = ring.stream_fd;
	half.start = ring.limit + CALL_SIZE_LIMIT - LAP_SIZE;
	half.size = ring.head - half.start;
	CHECK(sem_post(&half.is_full) == 0);
	ring.head = ring.start + (half.start == ring.start ? LAP_SIZE : 0);
	ring.limit = ring.head + LAP_SIZE - CALL_SIZE_LIMIT;
	if (is_last)
		CHECK(sem_wait(&half.is_written) == 0 && sem_post(&half.is_written) == 0);
}
