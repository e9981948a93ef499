/* counted_calls FILE KILL_AFTER_US: four threads call write, pwrite, read and
 * pread, and fight for a lock. FILE holds, as four u64, how many of its calls
 * each has completed, whatever becomes of the process.
 *
 * SIGKILL comes after the given time. With 0, the threads go slowly instead, the
 * program prints "ready" once each has made some thousand calls, and it ends at
 * the end of its input. */
#include "tests/programs/check.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { THREAD_COUNT = 4, READY_COUNT = 3000 };

static _Atomic uint64_t *completed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t ready;
static atomic_bool stops;
static bool is_slow;
static int zero;

static void *work(void *argument)
{
	size_t kind = (size_t)argument;
	char byte = 0;
	for (uint64_t count = 1; !stops; count++) {
		bool locks = count % 8 == 0;
		if (locks)
			pthread_mutex_lock(&lock);
		CHECK((kind == 0   ? write(zero, &byte, 1)
		       : kind == 1 ? pwrite(zero, &byte, 1, 0)
		       : kind == 2 ? read(zero, &byte, 1)
				   : pread(zero, &byte, 1, 0)) == 1);
		completed[kind] = count;
		if (locks)
			pthread_mutex_unlock(&lock);
		if (is_slow && count == READY_COUNT)
			pthread_barrier_wait(&ready);
		if (is_slow && count > READY_COUNT && locks)
			usleep(1000);
	}
	return NULL;
}

static void kill_after(long delay_us)
{
	timer_t timer;
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
	struct itimerspec when = {.it_value = {delay_us / 1000000, delay_us % 1000000 * 1000}};
	CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	CHECK(timer_settime(timer, 0, &when, NULL) == 0);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	size_t size = THREAD_COUNT * sizeof *completed;
	int fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
	CHECK(fd >= 0 && ftruncate(fd, (off_t)size) == 0);
	completed = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	zero = open("/dev/zero", O_RDWR);
	CHECK(completed != MAP_FAILED && zero >= 0);
	pthread_barrier_init(&ready, NULL, THREAD_COUNT + 1);

	long delay_us = strtol(argv[2], NULL, 10);
	is_slow = delay_us == 0;
	if (!is_slow)
		kill_after(delay_us);
	pthread_t threads[THREAD_COUNT];
	for (size_t i = 0; i < THREAD_COUNT; i++)
		CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
	pthread_barrier_wait(&ready);

	/* Straight to the kernel, so that these are not counted. */
	char byte;
	CHECK(syscall(SYS_write, STDOUT_FILENO, "ready\n", 6) == 6);
	while (syscall(SYS_read, STDIN_FILENO, &byte, 1) > 0)
		;
	stops = true;
	for (size_t i = 0; i < THREAD_COUNT; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
	return 0;
}
