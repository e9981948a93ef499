/* timed RESULT [NAME=VALUE…] COMMAND…: runs the command and writes what it cost
 * to RESULT. A child's peak memory starts at its parent's, so the parent must
 * be this small; and a preload set here does not reach the stopwatch. */
#include "tests/bench/programs/stopwatch.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int64_t to_ns(struct timeval time)
{
	return time.tv_sec * 1000000000LL + time.tv_usec * 1000LL;
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	char **command = argv + 2;
	for (; *command && strchr(*command, '=') && **command != '/'; command++)
		CHECK(putenv(*command) == 0);
	CHECK(*command);

	pid_t pid;
	int status;
	struct rusage usage;
	int64_t start_ns = now_ns(CLOCK_MONOTONIC);
	int error = posix_spawnp(&pid, *command, NULL, NULL, command, environ);
	if (error)
		errx(127, "%s: %s", *command, strerror(error));
	CHECK(wait4(pid, &status, 0, &usage) == pid);
	long long wall_ns = now_ns(CLOCK_MONOTONIC) - start_ns;
	long long cpu_ns = to_ns(usage.ru_utime) + to_ns(usage.ru_stime);

	FILE *result = fopen(argv[1], "w");
	CHECK(result);
	fprintf(result, "{\"wall\": %lld, \"cpu\": %lld, \"peak\": %lld}\n", wall_ns, cpu_ns,
		usage.ru_maxrss * 1024LL);
	CHECK(fclose(result) == 0);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
