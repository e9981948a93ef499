/* The MPI library of this process, known without its header. MPICH's family and
 * Open MPI differ in their handles, constants and status, and in nothing else
 * that matters here. Every parameter of a wrapped function fits a word. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t word;

enum { NO_PEER = -1, NO_TAG = -1, STATUS_SIZE_LIMIT = 24 };

struct mpi_library {
	/* Set once MPI_Init has succeeded in a library that we know. */
	atomic_bool started;
	bool is_open_mpi, is_threaded;
	word world, null_communicator, null_request, in_place, no_status;
	int null_process, error_in_status;
	size_t status_size;
	/* Where its code lies. */
	uintptr_t start, end;

	int (*comm_rank)(word, int *), (*comm_size)(word, int *), (*is_inter)(word, int *);
	int (*comm_group)(word, word *), (*remote_group)(word, word *);
	int (*group_size)(word, int *), (*group_free)(word *);
	int (*translate)(word, int, const int *, word, int *);
	int (*type_size)(word, int64_t *);
};

extern struct mpi_library mpi __attribute__((visibility("hidden")));

/* Before MPI_Init: whether it is that of a library that we know, and not a stub's. */
bool mpi_library_recognise(void);
/* After it: completes `mpi`, but for `started`. */
void mpi_library_learn(void);

/* Whether the library itself, or a plug-in of it, makes the call that returns to `site`. */
bool mpi_library_is_caller(uintptr_t site);

/* A handle as an argument: the high half of an int's word is arbitrary. */
static inline word mpi_handle(word argument)
{
	return mpi.is_open_mpi ? argument : (uint32_t)argument;
}

static inline word mpi_handle_at(word array, size_t index)
{
	return mpi.is_open_mpi ? ((const word *)array)[index] : ((const uint32_t *)array)[index];
}

struct status_space {
	word words[STATUS_SIZE_LIMIT / sizeof(word)];
};

struct mpi_status {
	/* `source` is negative if nothing was received. */
	int source, tag, error;
	int64_t bytes;
	/* Only a wait or test sets this; other calls leave what was there. */
	bool is_cancelled;
};

static inline struct mpi_status mpi_status_at(word array, size_t index)
{
	const int *at = (const int *)(array + index * mpi.status_size);
	if (mpi.is_open_mpi)
		return (struct mpi_status){at[0], at[1], at[2], *(const int64_t *)(at + 4), at[3]};
	/* The lowest bit of the count's high half says that it was cancelled. */
	return (struct mpi_status){at[2], at[3], at[4],
				   (int64_t)((uint32_t)at[1] >> 1) << 32 | (uint32_t)at[0],
				   at[1] & 1};
}
