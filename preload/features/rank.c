#include "preload/features/rank.h"

#include "preload/core/guard.h"
#include "preload/core/home.h"
#include "preload/core/renaming.h"
#include "preload/features/host_clocks.h"

struct membership {
	int rank, rank_count;
};

static void join(const struct stream_home *home, void *argument)
{
	(void)home;
	const struct membership *membership = argument;
	size_t length = strlen(identity.loom);
	if (identity.rank < 0 && membership->rank >= 0 &&
	    length + sizeof RANK_LOOM_SUFFIX <= sizeof identity.loom)
		memcpy(identity.loom + length, RANK_LOOM_SUFFIX, sizeof RANK_LOOM_SUFFIX);
	identity.rank = membership->rank;
	identity.rank_count = membership->rank_count;
}

static void change_identity(struct thread *self, void *membership)
{
	(void)self;
	renaming_run(join, membership);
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
