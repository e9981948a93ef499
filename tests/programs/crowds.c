/* Many threads or processes at once, which leave a known number of marks. */
#include "tests/programs/scenario.h"

#include <signal.h>
#include <stdlib.h>

enum { THREAD_LIMIT = 512 };

static pthread_barrier_t together;

static int number(int index)
{
	return (int)strtol(arguments[index], NULL, 10);
}

static void *mark_together(void *unused)
{
	leave_marks(number(1));
	pthread_barrier_wait(&together);
	pthread_barrier_wait(&together);
	return unused;
}

static void run_threads(void (*meanwhile)(void))
{
	pthread_t all[THREAD_LIMIT];
	int count = number(0);
	CHECK(count <= THREAD_LIMIT && pthread_barrier_init(&together, NULL, count + 1) == 0);
	for (int i = 0; i < count; i++)
		all[i] = start_thread(mark_together, NULL);
	pthread_barrier_wait(&together);
	if (meanwhile)
		meanwhile();
	pthread_barrier_wait(&together);
	for (int i = 0; i < count; i++)
		join_thread(all[i]);
}

/* COUNT MARKS */
static void threads(void)
{
	run_threads(NULL);
}

static void run_command(void)
{
	CHECK(system(arguments[2]) == 0);
}

/* COUNT MARKS COMMAND; the threads live until the command is over. */
static void threads_then_command(void)
{
	run_threads(run_command);
}

/* COUNT MARKS; four live at a time. */
static void processes(void)
{
	for (int i = 0; i < number(0); i++) {
		if (i >= 4)
			CHECK(wait(NULL) > 0);
		if (fork() == 0) {
			leave_marks(number(1));
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		continue;
}

/* MARKS */
static void killed(void)
{
	leave_marks(number(0));
	raise(SIGKILL);
}

RUN_SCENARIOS(SCENARIO(threads), SCENARIO(threads_then_command), SCENARIO(processes),
	      SCENARIO(killed))
