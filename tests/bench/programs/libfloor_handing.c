/* The best that draining from outside can do for the calls of one thread: a child writes one half
 * of the ring while the thread fills the other. Nothing here outlasts that child's death. */
enum { KEEPS_VALUES = 1, PARTS = 2 };

#include "tests/bench/programs/floor.h"
#include "tests/bench/programs/passing_on.h"

#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static struct {
	sem_t is_full, is_written;
	int tid;
	bool is_last;
	ssize_t offset, size;
} * half;
static pid_t drainer;

static void write_halves(void)
{
	CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && sem_wait(&half->is_full) == 0);
	int fd = open_file(half->tid, "obs", 0);
	const uint8_t *start = map_ring(open_file(half->tid, "ring", 0));
	do
		write_lap(fd, start + half->offset, half->size);
	while (!half->is_last && sem_post(&half->is_written) == 0 && sem_wait(&half->is_full) == 0);
	_exit(0);
}

static __attribute__((constructor)) void start_drainer(void)
{
	half = mmap(NULL, sizeof *half, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(half != MAP_FAILED);
	CHECK(sem_init(&half->is_full, 1, 0) == 0 && sem_init(&half->is_written, 1, 1) == 0);
	CHECK((drainer = fork()) >= 0);
	if (!drainer)
		write_halves();
}

static void drain(bool is_last)
{
	CHECK(sem_wait(&half->is_written) == 0);
	uint8_t *first = ring.limit + CALL_SIZE_LIMIT - LAP_SIZE;
	half->tid = half->tid ?: gettid();
	half->is_last = is_last;
	half->offset = first - ring.start;
	half->size = ring.head - first;
	CHECK(sem_post(&half->is_full) == 0);
	ring.head = first == ring.start ? first + LAP_SIZE : ring.start;
	ring.limit = ring.head + LAP_SIZE - CALL_SIZE_LIMIT;
	if (is_last)
		CHECK(waitpid(drainer, NULL, 0) == drainer);
}
