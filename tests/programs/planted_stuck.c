/* planted_stuck NAME: a program that gets stuck or crashes. Once it is stuck, it
 * kills itself or, with $STAY set, prints its pid and waits to be killed. Tests
 * find the guilty lines by their "at:" comments. */
#include "tests/programs/workload.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;

static pthread_t start(void *(*routine)(void *))
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, routine, NULL) == 0);
	return thread;
}

/* glibc sets the word to 2 just before a thread sleeps on it. */
static void await_waiter(pthread_mutex_t *lock)
{
	while (__atomic_load_n(&lock->__data.__lock, __ATOMIC_ACQUIRE) != 2)
		usleep(1000);
}

static void stop(void)
{
	if (!getenv("STAY"))
		raise(SIGKILL);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	pause();
}

static void *deposit(void *unused)
{
	pthread_mutex_lock(&accounts); /* at: deposit_holds */
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&journal); /* at: deposit_waits */
	return unused;
}

static void *audit(void *unused)
{
	pthread_mutex_lock(&journal);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&accounts); /* at: audit_waits */
	return unused;
}

static void deadlock_and_exit(void)
{
	start(deposit);
	start(audit);
	await_waiter(&accounts);
	await_waiter(&journal);
}

static void deadlock(void)
{
	deadlock_and_exit();
	stop();
}

static void *audit_patiently(void *unused)
{
	pthread_mutex_lock(&journal);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_timedlock(&accounts, &(struct timespec){time(NULL) + 3600, 0});
	return unused;
}

static void timed_cycle(void)
{
	start(deposit);
	start(audit_patiently);
	await_waiter(&accounts);
	await_waiter(&journal);
	stop();
}

static void *lock_twice(void *unused)
{
	pthread_mutex_lock(&accounts);
	pthread_mutex_lock(&accounts); /* at: relock */
	return unused;
}

static void relock(void)
{
	start(lock_twice);
	await_waiter(&accounts);
	stop();
}

static void *lock_accounts(void *unused)
{
	pthread_mutex_lock(&accounts); /* at: lock_accounts */
	return unused;
}

static void abandoned_lock(void)
{
	pthread_join(start(lock_accounts), NULL);
	start(lock_accounts);
	await_waiter(&accounts);
	stop();
}

/* The next two end only when they are killed. */
static void join_under_lock(void)
{
	pthread_mutex_lock(&accounts);
	pthread_t thread = start(lock_accounts);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	pthread_join(thread, NULL); /* at: join_under_lock */
}

static void lost_wakeup(void)
{
	static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER;
	pthread_mutex_lock(&accounts);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	for (;;)
		pthread_cond_wait(&work_arrived, &accounts); /* at: lost_wakeup */
}

static void spin(void)
{
	static volatile int is_done;
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {0, 50000}}, NULL);
	while (!is_done)
		;
}

static int *volatile nowhere;

static void crash(void)
{
	compute_us(1);
	*nowhere = 1; /* at: crash */
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"deadlock", deadlock},
		{"deadlock_and_exit", deadlock_and_exit},
		{"timed_cycle", timed_cycle},
		{"relock", relock},
		{"abandoned_lock", abandoned_lock},
		{"join_under_lock", join_under_lock},
		{"lost_wakeup", lost_wakeup},
		{"spin", spin},
		{"crash", crash},
		{NULL, NULL},
	};
	pthread_barrier_init(&both_hold, NULL, 2);
	return run_scenario(scenarios, argc, argv);
}
