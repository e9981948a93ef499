/* MPI_Init: the process becomes a rank of a job. */
#include "preload/base/environment.h"
#include "preload/base/loader.h"
#include "preload/features/rank.h"
#include "wrappers/mpi/invocation.h"
#include "wrappers/mpi/memory.h"

static bool any_call_is_on(void)
{
	for (unsigned id = FIRST_MPI_CALL; id < FIRST_MPI_CALL + MPI_CALL_LIMIT; id++)
		if (call_table[id].name[0] && settings.levels[id] != LEVEL_OFF)
			return true;
	return false;
}

/* Sonar writes the events of the MPI model itself, and they cannot nest in ours. */
static bool has_sonar(void)
{
	for (const struct link_map *object = loader_own_object()->dlfo_link_map; object;
	     object = object->l_next)
		for (const char *name = object->l_name; *name; name++)
			if (!strncmp(name, "libsonar-mpi", 12))
				return true;
	return false;
}

int mpi_init(struct invocation *in)
{
	if (mpi.started || !mpi_library_recognise() || has_sonar())
		return invocation_pass(in);
	rank_expect(in->thread);
	int result = invocation_run(in);
	if (result)
		return invocation_end(in, result);
	mpi_library_learn();
	mpi_memory_start();
	int rank = 0, size = 1;
	mpi.comm_rank(mpi.world, &rank);
	mpi.comm_size(mpi.world, &size);
	world_communicator =
		(struct communicator){.size = size, .peer_count = size, .is_in_world_order = true};
	rank_take(in->thread, rank, size);
	mpi.started = any_call_is_on();
	return invocation_end(in, 0);
}
