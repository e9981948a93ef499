/* Many threads or processes at once, which leave a known number of marks. */
#include "tests/programs/scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mount.h>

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

static pid_t fork_with_mark(void)
{
	pid_t child = fork();
	if (child == 0) {
		leave_marks(1);
		_exit(0);
	}
	return child;
}

static int be_container(void *index)
{
	pid_t forked = fork_with_mark(), spawned;
	char *const words[] = {"crowds", "threads", "1", "1", NULL};
	CHECK(posix_spawn(&spawned, program_invocation_name, NULL, NULL, words, environ) == 0);
	await_exit(forked, 0);
	await_exit(spawned, 0);
	return (int)(long)index;
}

static pid_t start_pid_one(int (*routine)(void *), long argument)
{
	static __attribute__((aligned(16))) char stack[1 << 18];
	return clone(routine, stack + sizeof stack, CLONE_NEWPID | SIGCHLD, (void *)argument);
}

/* COUNT shown|hidden: all at once, with a clock that is ahead, and with or without /proc.
 * The pid 1 of each forks one child and spawns another, and each of those leaves a mark. */
static void containers(void)
{
	static const char offset[] = "monotonic 7000 0";
	CHECK(unshare(CLONE_NEWTIME | CLONE_NEWNS) == 0);
	CHECK(write(open("/proc/self/timens_offsets", O_WRONLY), offset, strlen(offset)) > 0);
	CHECK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
	if (!strcmp(arguments[1], "hidden"))
		CHECK(mount("none", "/proc", "tmpfs", 0, NULL) == 0);
	pid_t all[THREAD_LIMIT];
	int count = number(0);
	for (int i = 0; i < count; i++)
		all[i] = start_pid_one(be_container, i);
	for (int i = 0; i < count; i++)
		await_exit(all[i], i);
}

static int leave_one_mark(void *unused)
{
	leave_marks(1);
	return unused != NULL;
}

/* COUNT, one after another. */
static void pid_ones(void)
{
	for (int i = 0; i < number(0); i++)
		await_exit(start_pid_one(leave_one_mark, 0), 0);
}

/* PROGRAM ARGUMENT... */
static void spawn(void)
{
	pid_t child;
	CHECK(posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) == 0);
	await_exit(child, 0);
}

RUN_SCENARIOS(SCENARIO(containers), SCENARIO(pid_ones), SCENARIO(spawn), SCENARIO(threads),
	      SCENARIO(threads_then_command), SCENARIO(processes), SCENARIO(killed))
