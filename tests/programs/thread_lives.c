/* Each way in which a thread begins or ends. */
#include "tests/programs/scenario.h"

#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>
#include <ucontext.h>

static sem_t done;

static void *named_worker(void *unused)
{
	CHECK(pthread_setname_np(pthread_self(), "worker") == 0);
	leave_marks(1);
	pthread_exit(unused);
}

static void named(void)
{
	join_thread(start_thread(named_worker, NULL));
}

static int c11_worker(void *unused)
{
	leave_marks(1);
	return unused ? 0 : -7;
}

static void c11(void)
{
	thrd_t thread;
	int result;
	CHECK(thrd_create(&thread, c11_worker, NULL) == thrd_success);
	CHECK(thrd_join(thread, &result) == thrd_success && result == -7);
}

static void on_timer(union sigval unused)
{
	(void)unused;
	leave_marks(1);
	sem_post(&done);
}

/* glibc starts this thread without pthread_create. */
static void timer(void)
{
	timer_t id;
	struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
	CHECK(sem_init(&done, 0, 0) == 0 && timer_create(CLOCK_MONOTONIC, &event, &id) == 0);
	CHECK(timer_settime(id, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0);
	CHECK(sem_wait(&done) == 0);
}

static int cloned_worker(void *unused)
{
	leave_marks(20000);
	return unused != NULL;
}

/* The two threads share their thread-local storage. */
static void raw_clone(void)
{
	static __attribute__((aligned(16))) char stack[1 << 16];
	static _Atomic pid_t alive = 1;
	int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
		    CLONE_CHILD_CLEARTID;
	CHECK(clone(cloned_worker, stack + sizeof stack, flags, NULL, NULL, NULL, &alive) > 0);
	leave_marks(20000);
	while (alive)
		syscall(SYS_futex, &alive, FUTEX_WAIT, 1, NULL);
}

static pthread_key_t key;

static void destroy(void *rounds_left)
{
	leave_marks(1);
	pthread_setspecific(key, (char *)rounds_left - 1);
}

static void *set_key(void *rounds)
{
	pthread_setspecific(key, rounds);
	return NULL;
}

static void destructors(void)
{
	CHECK(pthread_key_create(&key, destroy) == 0);
	join_thread(start_thread(set_key, (void *)PTHREAD_DESTRUCTOR_ITERATIONS));
}

static void clean_up(void *unused)
{
	leave_marks(unused ? 0 : 1);
}

static void *poll_for_ever(void *unused)
{
	pthread_cleanup_push(clean_up, NULL);
	pthread_cancel(pthread_self());
	poll(NULL, 0, -1);
	pthread_cleanup_pop(0);
	return unused;
}

static void cancelled(void)
{
	CHECK(join_thread(start_thread(poll_for_ever, NULL)) == PTHREAD_CANCELED);
}

static void say_goodbye(void)
{
	leave_marks(1);
	puts("goodbye");
}

static void *outlive(void *main_thread)
{
	join_thread((pthread_t)main_thread);
	leave_marks(1);
	return NULL;
}

static void main_exits(void)
{
	CHECK(atexit(say_goodbye) == 0);
	start_thread(outlive, (void *)pthread_self());
	pthread_exit(NULL);
}

static void before_libc(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "early"))
		join_thread(start_thread(leave_marks_in_thread, (void *)3));
}
__attribute__((used, section(".preinit_array"))) static void (*const first)(int,
									    char **) = before_libc;

static void early(void)
{
	leave_marks(1);
}

static void run_coroutine(void)
{
	leave_marks(10000);
	usleep(2000);
}

/* Drains and a stack walk, with 2 KiB of stack and a guard page below. */
static void small_stack(void)
{
	enum { SIZE = 2048 };
	long page = sysconf(_SC_PAGESIZE);
	char *area =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(area != MAP_FAILED && mprotect(area, page, PROT_NONE) == 0);
	/* The loader's lazy binding would not fit. */
	leave_marks(1);
	usleep(0);
	static ucontext_t caller, coroutine;
	CHECK(getcontext(&coroutine) == 0);
	coroutine.uc_stack = (stack_t){.ss_sp = area + page, .ss_size = SIZE};
	coroutine.uc_link = &caller;
	makecontext(&coroutine, run_coroutine, 0);
	CHECK(swapcontext(&caller, &coroutine) == 0);
}

static long mapping_count(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	long count = 0;
	CHECK(maps);
	for (int byte; (byte = getc(maps)) != EOF;)
		count += byte == '\n';
	fclose(maps);
	return count;
}

/* Its memory must follow the live threads, not all that ever ran. */
static void many_short(void)
{
	long before = mapping_count();
	for (long left = strtol(arguments[0], NULL, 10); left > 0; left--)
		join_thread(start_thread(leave_marks_in_thread, (void *)1));
	CHECK(mapping_count() - before < 200);
}

static void *mark_and_stay(void *unused)
{
	leave_marks(1);
	sem_post(&done);
	pause();
	return unused;
}

static void many_live(void)
{
	CHECK(sem_init(&done, 0, 0) == 0);
	for (long left = strtol(arguments[0], NULL, 10); left > 0; left--) {
		start_thread(mark_and_stay, NULL);
		CHECK(sem_wait(&done) == 0);
	}
}

static void *report_tid(void *unused)
{
	leave_marks(unused ? 0 : 1);
	return (void *)(long)gettid();
}

/* For a pid namespace of its own, where the next id can be chosen. */
static void same_tid(void)
{
	for (int life = 0; life < 3;) {
		FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
		CHECK(last && fputs("99", last) >= 0 && fclose(last) == 0);
		/* The kernel frees a tid a moment after the join. */
		while (tgkill(getpid(), 100, 0) == 0)
			sched_yield();
		life += (long)join_thread(start_thread(report_tid, NULL)) == 100;
	}
}

RUN_SCENARIOS(SCENARIO(named), SCENARIO(c11), SCENARIO(timer), SCENARIO(raw_clone),
	      SCENARIO(destructors), SCENARIO(cancelled), SCENARIO(main_exits), SCENARIO(early),
	      SCENARIO(small_stack), SCENARIO(many_short), SCENARIO(many_live), SCENARIO(same_tid))
