/* Scenes for the sanitizers, with which the tests build it. */
#include "tests/programs/scenario.h"

#include <semaphore.h>
#include <stdlib.h>

enum { HOLDERS = 4 };

static void *volatile kept;
static sem_t holding;

static void clean(void)
{
	kept = malloc(1);
}

static void uses_freed(void)
{
	clean();
	free(kept);
	exit(*(char *)kept == 7); // NOLINT(clang-analyzer-unix.Malloc)
}

static void *hold(void *block)
{
	sem_post(&holding);
	for (;;)
		fsync(-1 - !block);
	return NULL;
}

/* The last thread may not have begun when the process exits. */
static void holds_blocks(void)
{
	clean();
	CHECK(sem_init(&holding, 0, 0) == 0);
	for (int i = 0; i < HOLDERS; i++) {
		CHECK(!i || sem_wait(&holding) == 0);
		start_thread(hold, malloc(1));
	}
}

static int counter, has_counted;

static void *count(void *unused)
{
	counter++;
	__atomic_store_n(&has_counted, 1, __ATOMIC_RELAXED);
	return unused;
}

static void race(void)
{
	pthread_t thread = start_thread(count, NULL);
	while (!__atomic_load_n(&has_counted, __ATOMIC_RELAXED))
		sched_yield();
	counter++;
	join_thread(thread);
}

static void run_child(int races, int code)
{
	pid_t child = fork();
	if (child == 0) {
		if (races)
			race();
		_exit(code);
	}
	CHECK(waitpid(child, &code, 0) == child);
}

static void races_in_family(void)
{
	run_child(1, 0);
	run_child(1, 5);
	run_child(0, 0);
	race();
}

RUN_SCENARIOS(SCENARIO(clean), SCENARIO(uses_freed), SCENARIO(holds_blocks),
	      SCENARIO(races_in_family))
