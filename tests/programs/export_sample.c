/* A little of everything that an export shows: files, a failure, threads that
 * wait for each other, a child, and phases. It works in the current directory. */
#include "tests/programs/check.h"
#include "writer/format/record.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKER_COUNT = 3, WRITE_COUNT = 40 };

void ovnitrace_phase(int change, const char *name) __attribute__((weak));

static pthread_barrier_t barrier;
static int fd;

static void *work(void *unused)
{
	CHECK(pthread_setname_np(pthread_self(), "worker") == 0);
	pthread_barrier_wait(&barrier);
	ovnitrace_phase(PHASE_BEGIN, "batch");
	for (size_t size = 1; size <= WRITE_COUNT; size++)
		CHECK(write(fd, (char[WRITE_COUNT]){0}, size) == (ssize_t)size);
	ovnitrace_phase(PHASE_END, "batch");
	return unused;
}

int main(void)
{
	CHECK(ovnitrace_phase);
	ovnitrace_phase(PHASE_MARK, "prepare");
	CHECK(open("missing", O_RDONLY) < 0);
	CHECK((fd = open("data", O_WRONLY | O_CREAT, 0600)) >= 0);

	ovnitrace_phase(PHASE_MARK, "compute");
	pthread_t workers[WORKER_COUNT];
	CHECK(pthread_barrier_init(&barrier, NULL, WORKER_COUNT) == 0);
	for (int i = 0; i < WORKER_COUNT; i++)
		CHECK(pthread_create(&workers[i], NULL, work, NULL) == 0);
	for (int i = 0; i < WORKER_COUNT; i++)
		CHECK(pthread_join(workers[i], NULL) == 0);

	pid_t child = fork();
	if (child == 0)
		_exit(fsync(fd) != 0);
	CHECK(waitpid(child, NULL, 0) == child);
	return close(fd) != 0;
}
