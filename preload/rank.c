#include "preload/rank.h"

#include "preload/guard.h"
#include "preload/home.h"
#include "preload/host_clocks.h"
#include "preload/registry.h"
#include "preload/rings.h"
#include "writer/files.h"

#define LOOM_SUFFIX ".mpi"

struct membership {
	int rank, rank_count;
};

static void update_if_finished(const char *name, void *home)
{
	const char *digits = name + strlen("thread.");
	int64_t tid = strncmp(name, "thread.", strlen("thread.")) ? -1 : digits_read(&digits);
	if (tid > 0)
		stream_update_finished(home, (int)tid);
}

static void change_identity(struct thread *self, void *argument)
{
	(void)self;
	const struct membership *membership = argument;
	/* With every lock, no stream.json is written from half an identity. */
	lock_take(&process->registry_lock, LOCK_FOREVER);
	struct thread *first = process->threads;
	for (struct thread *thread = first; thread; thread = thread->next)
		lock_take(&thread->lock, LOCK_FOREVER);

	size_t length = strlen(identity.loom);
	if (identity.rank < 0 && membership->rank >= 0 &&
	    length + sizeof LOOM_SUFFIX <= sizeof identity.loom)
		memcpy(identity.loom + length, LOOM_SUFFIX, sizeof LOOM_SUFFIX);
	identity.rank = membership->rank;
	identity.rank_count = membership->rank_count;
	identity.version++;
	rings_update_identity();
	struct stream_home home;
	if (identity.rank >= 0 && home_open(&home) == 0) {
		file_list(home.directory, update_if_finished, &home);
		home_close(&home);
	}

	for (struct thread *thread = first; thread; thread = thread->next)
		lock_release(&thread->lock);
	lock_release(&process->registry_lock);
	if (identity.rank >= 0)
		host_clocks_publish();
}

void rank_expect(struct thread *thread)
{
	if (!identity.rank_count)
		guard_run(thread, change_identity, &(struct membership){-1, 1});
}

void rank_take(struct thread *thread, int rank, int rank_count)
{
	guard_run(thread, change_identity, &(struct membership){rank, rank_count});
}

void rank_forget(void)
{
	size_t length = strlen(identity.loom), suffix_length = strlen(LOOM_SUFFIX);
	if (identity.rank < 0 || length <= suffix_length ||
	    strcmp(identity.loom + length - suffix_length, LOOM_SUFFIX) != 0)
		return;
	identity.loom[length - suffix_length] = '\0';
	identity.rank = -1;
}
