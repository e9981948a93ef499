/* Sleeps at the end of each kind of path that an optimiser changes. With other.c. */
#include <pthread.h>
#include <unistd.h>

#define CALLED __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

int in_other_file(unsigned us);
static volatile unsigned pause_us = 1500;

INLINED int inner(void)
{
	return usleep(pause_us) + 1;
}

INLINED int outer(void)
{
	int first = inner();
	return first + inner();
}

CALLED int jumps_out(unsigned us)
{
	return usleep(us);
}

CALLED static int jumps_twice(unsigned us)
{
	return jumps_out(us + 1);
}

CALLED static int keeps_frame(unsigned us)
{
	return 2 * usleep(us);
}

CALLED static int jumps_to_frame(unsigned us)
{
	return keeps_frame(us + 2);
}

__attribute__((cold)) CALLED static int seldom(void)
{
	return 3 * usleep(pause_us);
}

static void *worker(void *result)
{
	*(int *)result = outer();
	return NULL;
}

int main(void)
{
	int sum = outer(), from_thread = 0;
	sum += jumps_out(pause_us);
	sum += jumps_twice(pause_us);
	sum += jumps_to_frame(pause_us);
	sum += in_other_file(pause_us);
	if (pause_us)
		sum += seldom() + outer();
	pthread_t thread;
	pthread_create(&thread, NULL, worker, &from_thread);
	pthread_join(thread, NULL);
	return sum + from_thread < 0;
}
