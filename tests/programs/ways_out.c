/* Ends the process in the named way while one thread is blocked and one is busy.
 * Each of the three has called fsync 5,000 times by then. */
#include "tests/programs/scenario.h"

#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static sem_t marked;

static void *work(void *busy)
{
	leave_marks(5000);
	sem_post(&marked);
	for (;;)
		busy ? fdatasync(-1) : pause();
	return NULL;
}

static void start_company(void)
{
	CHECK(sem_init(&marked, 0, 0) == 0);
	start_thread(work, NULL);
	start_thread(work, &marked);
	CHECK(sem_wait(&marked) == 0 && sem_wait(&marked) == 0);
	leave_marks(5000);
}

static void return_at_once(int number)
{
	(void)number;
}

static void raise_again(int number)
{
	raise(number);
}

static void set_action(int number, void (*handler)(int), int flags)
{
	CHECK(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags},
			NULL) == 0);
}

static void *exec_shell(void *unused)
{
	execl("/bin/sh", "sh", "-c", "exit 6", NULL);
	return unused;
}

static int recurse(volatile const char *previous) // NOLINT(misc-no-recursion)
{
	volatile char frame[512] = {1};
	return *previous ? recurse(frame) + frame[1] : 0;
}

static void suspend_for_term(void)
{
	sigset_t term, none;
	sigemptyset(&none);
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &term, NULL);
	raise(SIGTERM);
	sigsuspend(&none);
}

static void fail_exec(void)
{
	/* Executable, so that only the kernel can tell that it will not run. */
	execl(arguments[0], "text", NULL);
	leave_marks(1);
}

static void *fill_ring(void *busy)
{
	for (int i = 0; i < 300000; i++)
		fdatasync(-1);
	return work(busy);
}

/* With a large ring, the other thread is then still moving to its new one. */
static void by_kill_soon_after_failed_exec(void)
{
	CHECK(sem_init(&marked, 0, 0) == 0);
	start_thread(fill_ring, &marked);
	CHECK(sem_wait(&marked) == 0);
	fail_exec();
	usleep(2000);
	raise(SIGKILL);
}

static void free_signal_stack(void)
{
	enum { SIZE = 1 << 16 };
	void *area = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(sigaltstack(&(stack_t){.ss_sp = area, .ss_size = SIZE}, NULL) == 0);
}

/* The unwinder finds this function's caller through the saved frame pointer. */
static __attribute__((noinline)) void abort_with_smashed_frame(void)
{
	*(void *volatile *)__builtin_frame_address(0) = (void *)8;
	abort();
}

static __attribute__((noinline)) void smash(void)
{
	CHECK(*(void *volatile *)__builtin_frame_address(0) != (void *)8);
	abort_with_smashed_frame();
}

static void block_signals(void)
{
	sigset_t all;
	CHECK(!sigfillset(&all) && !pthread_sigmask(SIG_BLOCK, &all, NULL));
}

/* libc aborts from within, and says why. */
static __attribute__((noinline)) void free_twice(void)
{
	void *volatile block = malloc(1);
	close(STDERR_FILENO);
	free(block);
	free(block); // NOLINT(clang-analyzer-unix.Malloc)
}

static int *volatile nowhere;

#define WAY(name, ...) \
	static void name(void) \
	{ \
		start_company(); \
		__VA_ARGS__; \
		errx(99, "still alive"); \
	}

WAY(by_exit, exit(3))
WAY(by_underscore_exit, _exit(4))
WAY(by_quick_exit, quick_exit(5))
WAY(by_exit_group, syscall(SYS_exit_group, 7))
WAY(by_abort, abort())
WAY(by_abort_after_handler, set_action(SIGABRT, return_at_once, 0), abort())
WAY(by_ignored_abort, signal(SIGABRT, SIG_IGN), free_twice())
WAY(by_blocked_abort, block_signals(), free_twice())
WAY(by_fault, *nowhere = 1)
WAY(by_interrupt, signal(SIGINT, SIG_DFL), kill(getpid(), SIGINT), pause())
WAY(by_realtime_signal, raise(SIGRTMIN + 3))
WAY(by_one_shot_handler, set_action(SIGTERM, raise_again, SA_RESETHAND), raise(SIGTERM))
WAY(by_signal_in_sigsuspend, suspend_for_term())
WAY(by_exec_in_thread, join_thread(start_thread(exec_shell, NULL)))
WAY(by_exec_afresh, execve("/bin/sh", (char *[]){"sh", "-c", "exit 6", NULL}, (char *[]){NULL}))
WAY(by_signal_with_bad_stack, free_signal_stack(), raise(SIGTERM))
WAY(by_abort_with_smashed_stack, smash())
WAY(by_raw_exec, syscall(SYS_execve, "/bin/sh", (char *[]){"sh", "-c", "exit 6", NULL}, environ))
WAY(by_overflow, recurse("1"))
WAY(by_kill, raise(SIGKILL))
WAY(by_exit_after_failed_exec, fail_exec(), exit(3))
WAY(by_kill_after_failed_exec, fail_exec(), raise(SIGKILL))

RUN_SCENARIOS(SCENARIO(by_exit), SCENARIO(by_underscore_exit), SCENARIO(by_quick_exit),
	      SCENARIO(by_exit_group), SCENARIO(by_abort), SCENARIO(by_abort_after_handler),
	      SCENARIO(by_ignored_abort), SCENARIO(by_blocked_abort), SCENARIO(by_fault),
	      SCENARIO(by_interrupt), SCENARIO(by_realtime_signal), SCENARIO(by_one_shot_handler),
	      SCENARIO(by_signal_in_sigsuspend), SCENARIO(by_exec_in_thread),
	      SCENARIO(by_exec_afresh), SCENARIO(by_signal_with_bad_stack),
	      SCENARIO(by_abort_with_smashed_stack), SCENARIO(by_raw_exec), SCENARIO(by_overflow),
	      SCENARIO(by_kill), SCENARIO(by_exit_after_failed_exec),
	      SCENARIO(by_kill_after_failed_exec), SCENARIO(by_kill_soon_after_failed_exec))
