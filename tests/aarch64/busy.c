/* busy CALLS [die]: two threads and a child each write so many bytes, one at a time. */
#include "tests/programs/check.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static long calls;

static void *write_bytes(void *unused)
{
	int fd = open("/dev/null", O_WRONLY);
	CHECK(fd >= 0);
	for (long i = 0; i < calls; i++)
		CHECK(write(fd, "x", 1) == 1);
	CHECK(close(fd) == 0);
	return unused;
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	calls = strtol(argv[1], NULL, 10);
	if (fork() == 0) {
		write_bytes(NULL);
		exit(7);
	}
	int status;
	CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 7);

	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, write_bytes, NULL) == 0);
	write_bytes(NULL);
	CHECK(pthread_join(thread, NULL) == 0);
	if (argc > 2)
		raise(SIGKILL);
	return 3;
}
