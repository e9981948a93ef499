/* healthy NAME: a program that resembles a faulty one, and has no fault. */
#include "tests/programs/workload.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static int jobs, is_closed;

static void *compute_evenly(void *unused)
{
	for (int i = 0; i < 200; i++) {
		compute_us(250);
		pthread_mutex_lock(&lock);
		jobs++;
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

static void even_workers(void)
{
	RUN_WORKERS(compute_evenly);
}

static void *compute_in_steps(void *unused)
{
	for (int i = 0; i < 25; i++) {
		compute_us(2000);
		pthread_barrier_wait(&barrier);
	}
	return unused;
}

static void barrier_steps(void)
{
	pthread_barrier_init(&barrier, NULL, WORKERS);
	RUN_WORKERS(compute_in_steps);
}

static void *take_jobs(void *unused)
{
	pthread_mutex_lock(&lock);
	while (jobs || !is_closed) {
		if (!jobs) {
			pthread_cond_wait(&changed, &lock);
			continue;
		}
		jobs--;
		pthread_mutex_unlock(&lock);
		compute_us(1000);
		pthread_mutex_lock(&lock);
	}
	pthread_mutex_unlock(&lock);
	return unused;
}

static void offer(int count, int closes)
{
	pthread_mutex_lock(&lock);
	jobs += count;
	is_closed = closes;
	pthread_mutex_unlock(&lock);
	pthread_cond_broadcast(&changed);
}

static void job_queue(void)
{
	offer(200, 1);
	RUN_WORKERS(take_jobs);
}

static void *offer_slowly(void *unused)
{
	for (int i = 0; i < 20; i++) {
		usleep(10000);
		offer(1, 0);
	}
	offer(0, 1);
	return unused;
}

static void idle_pool(void)
{
	pthread_t producer;
	CHECK(pthread_create(&producer, NULL, offer_slowly, NULL) == 0);
	RUN_WORKERS(take_jobs);
	pthread_join(producer, NULL);
}

static void unused_helper(void)
{
	pthread_t helper;
	CHECK(pthread_create(&helper, NULL, take_jobs, NULL) == 0);
	compute_us(100000);
	offer(0, 1);
	pthread_join(helper, NULL);
}

static void buffered_writes(void)
{
	FILE *out = fopen("out", "w");
	CHECK(out);
	for (int i = 0; i < 5000000; i++)
		fputc('x', out);
	CHECK(fflush(out) == 0 && fsync(fileno(out)) == 0 && fclose(out) == 0);
}

static void small_requests(void)
{
	int ends[2];
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	char byte = 0;
	for (int i = 0; i < 10000; i++) {
		CHECK(write(ends[i % 2], &byte, 1) == 1);
		CHECK(read(ends[1 - i % 2], &byte, 1) == 1);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"even_workers", even_workers},	    {"barrier_steps", barrier_steps},
		{"job_queue", job_queue},	    {"idle_pool", idle_pool},
		{"unused_helper", unused_helper},   {"buffered_writes", buffered_writes},
		{"small_requests", small_requests}, {NULL, NULL},
	};
	return run_scenario(scenarios, argc, argv);
}
