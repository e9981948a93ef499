/* Two threads meet in the tracer, in the worst order. Sealing a stream that has
 * been drained makes an ftruncate, and a thread that waits for another naps. */
#include "tests/programs/actor.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>

enum { MARKS = 5000, NOBODY = 65534 };

static char *const shell[] = {"sh", "-c", "exit 6", NULL};

static void leave(void)
{
	exit(3);
}

static void terminate(void)
{
	raise(SIGTERM);
}

static void run_shell(void)
{
	execv("/bin/sh", shell);
}

static void exec_during_signal(void)
{
	struct actor dying = {terminate, {SYS_ftruncate}, .marks = MARKS};
	struct actor replacing = {run_shell, {SYS_execve, SYS_nanosleep}, .marks = MARKS};
	actor_start(&dying);
	actor_start(&replacing);
	actor_run_to(&dying, SYS_ftruncate);
	CHECK(actor_step(&replacing) == SYS_nanosleep);
	actor_run_out(&dying);
}

static void exit_during_exec(void)
{
	struct actor leaving = {leave, {SYS_ftruncate, SYS_nanosleep}, .marks = MARKS};
	struct actor replacing = {run_shell, {SYS_execve}, .marks = MARKS};
	actor_start(&leaving);
	actor_start(&replacing);
	actor_run_to(&replacing, SYS_execve);
	actor_step(&leaving);
	actor_run_out(&replacing);
}

static void exit_during_exit(void)
{
	struct actor first = {leave, {SYS_ftruncate}, .marks = MARKS};
	struct actor second = {leave, {SYS_nanosleep}, .marks = MARKS};
	actor_start(&first);
	actor_start(&second);
	actor_run_to(&first, SYS_ftruncate);
	actor_run_to(&second, SYS_nanosleep);
	actor_run_out(&first);
}

static void fail_exec(void)
{
	execv(arguments[0], shell);
	getppid();
}

static void signal_during_failed_exec(void)
{
	struct actor dying = {terminate, {SYS_rt_tgsigqueueinfo}, .marks = MARKS};
	struct actor failing = {
		fail_exec, {SYS_execve, SYS_nanosleep, SYS_getppid}, .marks = MARKS};
	actor_start(&dying);
	actor_start(&failing);
	actor_run_to(&failing, SYS_execve);
	actor_run_to(&dying, SYS_rt_tgsigqueueinfo);
	actor_step(&failing);
	actor_run_out(&dying);
}

static void mark_in_handler(int number)
{
	(void)number;
	leave_marks(MARKS);
}

static void run_shell_untraced(void)
{
	execve("/bin/sh", shell, (char *[]){NULL});
}

static void handler_before_exec(void)
{
	struct actor replacing = {run_shell_untraced, {SYS_ftruncate}, .marks = MARKS};
	signal(SIGUSR1, mark_in_handler);
	actor_start(&replacing);
	actor_run_to(&replacing, SYS_ftruncate);
	CHECK(pthread_kill(replacing.thread, SIGUSR1) == 0);
	actor_run_out(&replacing);
}

static void become_nobody(void)
{
	CHECK(setuid(NOBODY) == 0);
}

/* The unlinkat is that of the directory under OVNI_TMPDIR. */
static void drain_during_setuid(void)
{
	struct actor dropping = {.act = become_nobody, .stops = {SYS_unlinkat}};
	actor_start(&dropping);
	actor_run_to(&dropping, SYS_unlinkat);
	leave_marks(MARKS);
	actor_resume(&dropping);
	await_post(&dropping.done);
	leave_marks(MARKS);
}

static sem_t begun, may_end;

static int await_end(void *unused)
{
	sem_post(&begun);
	await_post(&may_end);
	return unused != NULL;
}

static void *mark_at_end(void *unused)
{
	await_end(unused);
	return leave_marks_in_thread((void *)MARKS);
}

static void create_thread(void)
{
	join_thread(start_thread(leave_marks_in_thread, (void *)MARKS));
}

/* A creator asks the kernel whether a raw thread is gone. By the time of the
 * answer, a new thread has that one's place. */
static void reuse_during_sweep(void)
{
	static __attribute__((aligned(16))) char stack[1 << 16];
	struct actor creating = {.act = create_thread, .stops = {SYS_tgkill}};
	CHECK(!sem_init(&begun, 0, 0) && !sem_init(&may_end, 0, 0));
	actor_start(&creating);
	pid_t raw = clone(await_end, stack + sizeof stack,
			  CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD, NULL);
	CHECK(raw > 0);
	await_post(&begun);
	actor_run_to(&creating, SYS_tgkill);
	sem_post(&may_end);
	while (syscall(SYS_tgkill, getpid(), raw, 0) == 0)
		syscall(SYS_sched_yield);
	pthread_t successor = start_thread(mark_at_end, NULL);
	await_post(&begun);
	actor_resume(&creating);
	await_post(&creating.done);
	sem_post(&may_end);
	join_thread(successor);
}

RUN_SCENARIOS(SCENARIO(exec_during_signal), SCENARIO(exit_during_exec), SCENARIO(exit_during_exit),
	      SCENARIO(signal_during_failed_exec), SCENARIO(handler_before_exec),
	      SCENARIO(drain_during_setuid), SCENARIO(reuse_during_sweep))
