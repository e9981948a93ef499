/* Lock orders that can and cannot deadlock. Only the scene `deadlock` does. */
#include "scenes.h"

#include <pthread.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER,
		       cache = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t first = PTHREAD_RWLOCK_INITIALIZER, second = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t both_hold;
static int meets;

static void *take_both(void *argument)
{
	pthread_mutex_t **locks = argument;
	CHECK(pthread_mutex_lock(locks[0]) == 0);
	if (meets)
		pthread_barrier_wait(&both_hold);
	CHECK(pthread_mutex_lock(locks[1]) == 0); // here: inner
	CHECK(pthread_mutex_unlock(locks[1]) == 0 && pthread_mutex_unlock(locks[0]) == 0);
	return NULL;
}

static void in_thread(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, take_both, (pthread_mutex_t *[]){outer, inner}) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

static void ordered(void)
{
	in_thread(&accounts, &journal);
	in_thread(&journal, &cache);
	in_thread(&accounts, &cache);
}

static void inverted(void)
{
	in_thread(&accounts, &journal);
	in_thread(&journal, &accounts);
}

static void ring(void)
{
	in_thread(&accounts, &journal);
	in_thread(&journal, &cache);
	in_thread(&cache, &accounts);
}

static void tried(void)
{
	in_thread(&accounts, &journal);
	CHECK(pthread_mutex_lock(&journal) == 0 && pthread_mutex_trylock(&accounts) == 0);
}

static void recursive(void)
{
	static pthread_mutex_t again = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	CHECK(pthread_mutex_lock(&again) == 0);
	take_both((pthread_mutex_t *[]){&journal, &again});
}

static void condition(void)
{
	static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	CHECK(pthread_mutex_lock(&accounts) == 0 && pthread_mutex_lock(&journal) == 0);
	CHECK(pthread_cond_timedwait(&never, &accounts, &(struct timespec){0}) != 0);
}

static void read_then(pthread_rwlock_t *outer, int take(pthread_rwlock_t *),
		      pthread_rwlock_t *inner)
{
	CHECK(pthread_rwlock_rdlock(outer) == 0 && take(inner) == 0);
	CHECK(pthread_rwlock_unlock(inner) == 0 && pthread_rwlock_unlock(outer) == 0);
}

static void readers(void)
{
	read_then(&first, pthread_rwlock_wrlock, &second);
	read_then(&second, pthread_rwlock_rdlock, &first);
}

static void writers(void)
{
	read_then(&first, pthread_rwlock_wrlock, &second);
	read_then(&second, pthread_rwlock_wrlock, &first);
}

/* New locks at the addresses of old ones. */
static void reused(void)
{
	in_thread(&accounts, &journal);
	CHECK(pthread_mutex_destroy(&accounts) == 0 && pthread_mutex_init(&accounts, NULL) == 0);
	in_thread(&journal, &accounts);
}

static void deadlock(void)
{
	pthread_t thread;
	meets = 1;
	CHECK(pthread_barrier_init(&both_hold, NULL, 2) == 0);
	CHECK(pthread_create(&thread, NULL, take_both,
			     (pthread_mutex_t *[]){&accounts, &journal}) == 0);
	in_thread(&journal, &accounts); // here: deadlock
	CHECK(!"reached");
}

SCENES(SCENE(ordered), SCENE(inverted), SCENE(ring), SCENE(tried), SCENE(recursive),
       SCENE(condition), SCENE(readers), SCENE(writers), SCENE(reused), SCENE(deadlock))
