/* timeline_scene FILE NAME [deadlock]: a run with one of each thing that a timeline shows.
 * A thread called NAME waits for a lock while the main thread holds it, then
 * writes to FILE 100 times. */
#include "check.h"
#include "writer/format/record.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

extern void ovnitrace_phase(int change, const char *name) __attribute__((weak));

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_hold_one;
static char **arguments;

static void phase(enum phase_change change, const char *name)
{
	if (ovnitrace_phase)
		ovnitrace_phase(change, name);
}

/* glibc sets a held mutex's word to 2 once someone waits for it. */
static void await_waiter(pthread_mutex_t *lock)
{
	while (__atomic_load_n(&lock->__data.__lock, __ATOMIC_RELAXED) != 2)
		;
}

__attribute__((noinline)) static void write_ledger(int fd)
{
	pthread_mutex_lock(&ledger_lock); /* waits here */
	phase(PHASE_BEGIN, "entries");
	for (int i = 0; i < 100; i++)
		CHECK(write(fd, "entry\n", 6) == 6);
	phase(PHASE_END, "entries");
	pthread_mutex_unlock(&ledger_lock);
}

static void *clerk(void *unused)
{
	prctl(PR_SET_NAME, arguments[2]);
	int fd = open(arguments[1], O_WRONLY | O_CREAT, 0600);
	CHECK(fd >= 0);
	write_ledger(fd);
	close(fd);
	return unused;
}

static void *take_both(void *first)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(first == locks ? locks + 1 : locks); /* hangs here */
	return NULL;
}

static void die_deadlocked(void)
{
	pthread_t thread;
	pthread_barrier_init(&both_hold_one, NULL, 2);
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&thread, NULL, take_both, locks + i) == 0);
	await_waiter(locks);
	await_waiter(locks + 1);
	raise(SIGKILL);
}

int main(int argc, char **argv)
{
	CHECK(argc >= 3);
	arguments = argv;
	phase(PHASE_MARK, "holding");
	CHECK(open("absent.conf", O_RDONLY) < 0);
	pthread_mutex_lock(&ledger_lock);
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, clerk, NULL) == 0);
	await_waiter(&ledger_lock);
	/* Long enough for the wait to get a stack. */
	nanosleep(&(struct timespec){0, 100 * 1000 * 1000}, NULL);
	phase(PHASE_MARK, argv[2]);
	pthread_mutex_unlock(&ledger_lock);
	pthread_join(thread, NULL);
	if (argc > 3)
		die_deadlocked();
	return 0;
}
