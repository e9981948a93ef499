// flags: -Wl,-z,now
/* Programs that live near a limit on their memory. Each prints what it got. */
#include "tests/programs/scenario.h"

#include <errno.h>
#include <linux/capability.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { STACK_SIZE = 64 << 10, LOCK_LIMIT = 8 << 20, SPACE_LIMIT = 128 << 20 };

static sem_t started;

static void *mark_and_stay(void *unused)
{
	leave_marks(1);
	sem_post(&started);
	for (;;)
		pause();
	return unused;
}

static int start_threads(int limit)
{
	pthread_attr_t small;
	pthread_t thread;
	int count = 0;
	CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, STACK_SIZE) == 0);
	for (; count < limit && pthread_create(&thread, &small, mark_and_stay, NULL) == 0; count++)
		CHECK(sem_wait(&started) == 0);
	return count;
}

static void limit_locks(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct rights[2];
	CHECK(syscall(SYS_capget, &header, rights) == 0);
	rights[0].effective &= ~(1U << CAP_IPC_LOCK);
	CHECK(syscall(SYS_capset, &header, rights) == 0);
	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){LOCK_LIMIT, LOCK_LIMIT}) < 0)
		exit(77);
	CHECK(sem_init(&started, 0, 0) == 0);
}

static int flags_in(const char *letters)
{
	return (strchr(letters, 'c') ? MCL_CURRENT : 0) | (strchr(letters, 'f') ? MCL_FUTURE : 0) |
	       (strchr(letters, 'o') ? MCL_ONFAULT : 0);
}

/* Only a locked page refuses this. */
static const char *state_of(void *page)
{
	return msync(page, 1, MS_INVALIDATE) == 0 ? "free" : "locked";
}

static void *new_page(void)
{
	return mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* FLAGS BEFORE: starts so many threads, locks, and starts up to 150 more. An 's' among
 * the flags makes the call through syscall(). */
static void threads(void)
{
	limit_locks();
	void *old = new_page();
	int before = start_threads((int)strtol(arguments[1], NULL, 10)),
	    flags = flags_in(arguments[0]);
	long result = strchr(arguments[0], 's') ? syscall(SYS_mlockall, flags) : mlockall(flags);
	printf("%s, old %s, new %s\n", result ? strerror(errno) : "done", state_of(old),
	       state_of(new_page()));
	printf("%d\n", before + start_threads(150));
}

static void address_space(void)
{
	CHECK(sem_init(&started, 0, 0) == 0);
	CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){SPACE_LIMIT, SPACE_LIMIT}) == 0);
	printf("%d\n", start_threads(SPACE_LIMIT / STACK_SIZE));
}

RUN_SCENARIOS(SCENARIO(threads), SCENARIO(address_space))
