/* What the program's communicators and requests stand for. Nothing here
 * communicates, so a job in which only some ranks are traced runs as usual. */
#pragma once

#include "wrappers/mpi/library.h"

struct handle_entry {
	struct handle_entry *next;
	word handle;
	/* Rises with each entry. */
	uint64_t serial;
};

struct communicator {
	struct handle_entry entry;
	/* The same in all its members; 0 for MPI_COMM_WORLD. */
	uint32_t id, derived_count;
	atomic_int references;
	/* `size` counts both groups of an intercommunicator, `peer_count` the remote one. */
	int size, peer_count;
	/* Each peer's rank in MPI_COMM_WORLD, or NO_PEER. Empty if that is its own rank. */
	bool is_in_world_order;
	int world_ranks[];
};

void communicator_start_world(int size);
/* NULL if it is not known. Asks MPI nothing, so the handle may be a bad one. */
struct communicator *communicator_find(word handle);
/* Asks MPI about a valid handle. `parent`, which may be NULL, is the one over
 * which it was made collectively. Returns NULL if there is no memory. */
struct communicator *communicator_learn(word handle, const struct communicator *parent);
void communicator_forget(word handle);

static inline int communicator_peer(const struct communicator *communicator, int rank)
{
	if (!communicator || rank < 0 || rank >= communicator->peer_count)
		return NO_PEER;
	return communicator->is_in_world_order ? rank : communicator->world_ranks[rank];
}

/* One side of a message. The peer is a rank in MPI_COMM_WORLD; what is unknown is negative. */
struct envelope {
	struct communicator *communicator;
	int peer, tag;
	int64_t bytes;
};

enum request_kind {
	/* Also a message that a probe has matched. */
	REQUEST_RECEIVE,
	/* The receiving half of MPI_Isendrecv, for which MPICH fills no status. */
	REQUEST_EXCHANGE,
	REQUEST_PERSISTENT_RECEIVE,
	REQUEST_PERSISTENT_SEND,
};

struct request {
	struct handle_entry entry;
	enum request_kind kind;
	/* Of a persistent receive. Waiting for an idle one may leave the status as it was. */
	bool is_started;
	struct envelope envelope;
};

void request_add(word handle, enum request_kind kind, const struct envelope *envelope);

/* 0 if no request is known. Once a call has completed a request, another thread
 * may be given the same handle, so ask this before the call. */
uint64_t request_newest_serial(void);

/* The newest one with this handle, up to `serial`; NULL if there is none. */
struct request *request_find(word handle, uint64_t serial);
void request_remove(struct request *request);
