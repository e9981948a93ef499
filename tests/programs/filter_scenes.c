/* Writes whose number tells the phase, thread, file and program that made them. */
#include "check.h"
#include "include/ovnitrace.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void write_to(const char *path, int times)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
	while (times--)
		CHECK(write(fd, "x", 1) == 1);
	close(fd);
}

/* It gets its name last, as one does whose creator is slow to name it. */
static void *work(void *unused)
{
	write_to("b.log", 2);
	CHECK(pthread_setname_np(pthread_self(), "Worker-1") == 0);
	return unused;
}

int main(void)
{
	pthread_t thread;
	ovnitrace_mark("load");
	write_to("a.db", 1);
	CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
	ovnitrace_mark("save");
	write_to("a.db", 4);
	ovnitrace_begin("commit");
	write_to("b.log", 8);
	ovnitrace_end();
	CHECK(write(-1, "x", 1) < 0);
	ovnitrace_mark("tell");
	return system("echo done >c.txt");
}
