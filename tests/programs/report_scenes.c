/* Threads that wait for a slow pipe, regions and a pause, for the report's tests. */
#include "include/ovnitrace.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char block[1 << 20];

static void *work_writing(void *is_writer)
{
	if (is_writer && write(STDOUT_FILENO, block, sizeof block) < 0)
		abort();
	return NULL;
}

static void *work_reading(void *is_reader)
{
	if (is_reader && read(STDIN_FILENO, block, 1) < 0)
		abort();
	return NULL;
}

/* The first `waiter_count` of three threads use the pipe. */
static void run_pool(void *(*routine)(void *), int waiter_count)
{
	pthread_t threads[3];
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, routine, i < waiter_count ? block : NULL);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

static void write_bytes(size_t size)
{
	int fd = open("/dev/null", O_WRONLY);
	if (write(fd, block, size) < 0)
		abort();
	close(fd);
}

static void *leave_region_open(void *unused)
{
	ovnitrace_begin("unended");
	write_bytes(1000);
	return unused;
}

static void name_regions(void)
{
	ovnitrace_end();
	ovnitrace_begin("outer");
	write_bytes(1);
	for (int i = 0; i < 3; i++) {
		ovnitrace_begin("inner");
		write_bytes(10);
		ovnitrace_end();
	}
	run_pool(leave_region_open, 0);
	ovnitrace_end();
	write_bytes(100);
}

static void write_unseen(void)
{
	ovnitrace_pause();
	for (int i = 0; i < 100000; i++)
		write_bytes(1);
	ovnitrace_resume();
}

int main(int count, char **arguments)
{
	const char *scene = count > 1 ? arguments[1] : "";
	if (!strcmp(scene, "regions"))
		name_regions();
	else if (!strcmp(scene, "paused"))
		write_unseen();
	else if (!strcmp(scene, "reader"))
		run_pool(work_reading, 1);
	else
		run_pool(work_writing, 1);
	return 0;
}
