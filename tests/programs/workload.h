/* Work and threads for the programs that the report judges. */
#pragma once

#include "tests/programs/check.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

enum { WORKERS = 4 };

static inline long cpu_time_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* By CPU time, so that the amount of work does not depend on the machine's load. */
static inline void compute_us(long microseconds)
{
	for (long end = cpu_time_us() + microseconds; cpu_time_us() < end;)
		for (volatile int i = 0; i < 1000; i = i + 1)
			;
}

/* A macro, so that the calls lie on the line that uses it. */
#define RUN_WORKERS(routine) \
	do { \
		pthread_t workers[WORKERS]; \
		for (long i = 0; i < WORKERS; i++) \
			CHECK(pthread_create(&workers[i], NULL, (routine), (void *)i) == 0); \
		for (int i = 0; i < WORKERS; i++) \
			CHECK(pthread_join(workers[i], NULL) == 0); \
	} while (0)

struct scenario {
	const char *name;
	void (*run)(void);
};

/* The list ends with a NULL name. */
static inline int run_scenario(const struct scenario *scenario, int argc, char **argv)
{
	CHECK(argc == 2);
	while (scenario->name && strcmp(scenario->name, argv[1]) != 0)
		scenario++;
	CHECK(scenario->name);
	scenario->run();
	return 0;
}
