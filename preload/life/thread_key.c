#include "preload/life/thread_key.h"

#include "preload/base/loader.h"
#include "preload/core/guard.h"
#include "preload/core/registry.h"
#include "preload/life/thread.h"

#include <errno.h>

/* libc gives out the lowest free key. A thread has room for the values of one block
 * of keys, and allocates that of each further one. */
enum { BLOCK_SIZE = 32, NO_KEY = -1 };

static atomic_int own_key = NO_KEY;
static void (*own_destructor)(void *);

/* Takes the last free key of the first block that has one. */
int thread_key_create_aside(pthread_key_t *key, void (*destructor)(void *))
{
	__auto_type create = LIBC(pthread_key_create);
	__auto_type delete = LIBC(pthread_key_delete);
	pthread_key_t made[BLOCK_SIZE + 1];
	int count = 0, last = -1;
	while (last == count - 1 && count <= BLOCK_SIZE && create(&made[count], destructor) == 0)
		last += made[count++] / BLOCK_SIZE == made[0] / BLOCK_SIZE;
	for (int i = 0; i < count; i++)
		if (i != last)
			delete (made[i]);
	if (count)
		*key = made[last];
	return count ? 0 : EAGAIN;
}

static void take(void)
{
	pthread_key_t key;
	if (thread_key_create_aside(&key, own_destructor) == 0)
		own_key = (int)key;
}

void thread_key_start(void (*on_thread_exit)(void *))
{
	own_destructor = on_thread_exit;
	take();
}

bool thread_key_arm(bool may_allocate)
{
	int key = own_key;
	return key != NO_KEY && (may_allocate || key < BLOCK_SIZE) &&
	       pthread_setspecific(key, &own_key) == 0;
}

bool thread_key_give_way(const pthread_key_t *made)
{
	int key = own_key;
	/* Other threads cannot be given a new key, so only the very last is worth their loss. */
	if (key == NO_KEY || (made && (*made < (pthread_key_t)key || process->live_count > 1)) ||
	    !atomic_compare_exchange_strong(&own_key, &key, NO_KEY))
		return false;
	LIBC(pthread_key_delete)(key);
	if (made)
		LIBC(pthread_key_delete)(*made);
	return true;
}

static void rearm(struct thread *self, void *unused)
{
	(void)unused;
	bool is_armed = thread_key_arm(true);
	FOR_EACH_THREAD (thread)
		if (thread->state == THREAD_LIVE && (thread != self || !is_armed))
			thread_mark_unattended(thread);
}

void thread_key_retake(void)
{
	take();
	struct thread *self = thread_current();
	if (self)
		guard_run(self, rearm, NULL);
}
