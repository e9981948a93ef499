#include "wrappers/mpi/library.h"

#include "preload/base/loader.h"

#include <string.h>

struct mpi_library mpi;

static bool library_defines(const char *name)
{
	uintptr_t address = (uintptr_t)loader_find_next(name, NULL);
	return address >= mpi.start && address < mpi.end;
}

static bool find_functions(void)
{
	return (mpi.comm_rank = loader_find_next("PMPI_Comm_rank", NULL)) &&
	       (mpi.comm_size = loader_find_next("PMPI_Comm_size", NULL)) &&
	       (mpi.is_inter = loader_find_next("PMPI_Comm_test_inter", NULL)) &&
	       (mpi.comm_group = loader_find_next("PMPI_Comm_group", NULL)) &&
	       (mpi.remote_group = loader_find_next("PMPI_Comm_remote_group", NULL)) &&
	       (mpi.group_size = loader_find_next("PMPI_Group_size", NULL)) &&
	       (mpi.group_free = loader_find_next("PMPI_Group_free", NULL)) &&
	       (mpi.translate = loader_find_next("PMPI_Group_translate_ranks", NULL)) &&
	       (mpi.type_size = loader_find_next("PMPI_Type_size_x", NULL));
}

bool mpi_library_recognise(void)
{
	struct dl_find_object object;
	if (!loader_object_at((uintptr_t)loader_find_next("PMPI_Init", NULL), &object))
		return false;
	mpi.start = (uintptr_t)object.dlfo_map_start;
	mpi.end = (uintptr_t)object.dlfo_map_end;
	mpi.is_open_mpi = library_defines("ompi_mpi_comm_world");
	return (mpi.is_open_mpi || library_defines("MPIR_Dup_fn")) && find_functions();
}

/* Its predefined handles are addresses that a copy relocation may have moved
 * into the program. Their Fortran numbers are fixed, and lead to the right ones. */
static void learn_open_mpi(void)
{
	word (*communicator_of)(int) = loader_find_next("PMPI_Comm_f2c", NULL);
	word (*request_of)(int) = loader_find_next("PMPI_Request_f2c", NULL);
	mpi.world = communicator_of(0);
	mpi.null_communicator = communicator_of(2);
	mpi.null_request = request_of(0);
	mpi.in_place = 1;
	mpi.no_status = 0;
	mpi.null_process = -2;
	mpi.error_in_status = 18;
	mpi.status_size = 24;
}

static void learn_mpich(void)
{
	mpi.world = 0x44000000;
	mpi.null_communicator = 0x04000000;
	mpi.null_request = 0x2c000000;
	mpi.in_place = (word)-1;
	mpi.no_status = 1;
	mpi.null_process = -1;
	mpi.error_in_status = 17;
	mpi.status_size = 20;
}

void mpi_library_learn(void)
{
	enum { THREAD_MULTIPLE = 3 };
	if (mpi.is_open_mpi)
		learn_open_mpi();
	else
		learn_mpich();
	int (*query_thread)(int *) = loader_find_next("PMPI_Query_thread", NULL);
	int level = THREAD_MULTIPLE;
	query_thread(&level);
	mpi.is_threaded = level == THREAD_MULTIPLE;
}

bool mpi_library_is_caller(uintptr_t site)
{
	struct dl_find_object object;
	if (site >= mpi.start && site < mpi.end)
		return true;
	if (!mpi.is_open_mpi || !loader_object_at(site, &object))
		return false;
	const char *path = object.dlfo_link_map->l_name, *name = path + strlen(path);
	while (name > path && name[-1] != '/')
		name--;
	return !strncmp(name, "mca_", 4) || !strncmp(name, "libmca_", 7);
}
