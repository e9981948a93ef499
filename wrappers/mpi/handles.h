/* What the program's communicators and requests stand for. Nothing here
 * communicates, so a job in which only some ranks are traced runs as usual. */
#pragma once

#include "wrappers/mpi/library.h"

struct handle_entry {
	struct handle_entry *next;
	word handle;
	/* The call that may be about to complete it, or NULL; see request_claim(). */
	const void *owner;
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

extern struct communicator world_communicator __attribute__((visibility("hidden")));

/* Both give a reference, or NULL: a program may free a communicator that is in use.
 * The first asks MPI nothing, so the handle may be a bad one. The second needs a valid
 * one; `parent`, which may be NULL, is the one over which it was made collectively. */
struct communicator *communicator_find(word handle);
struct communicator *communicator_learn(word handle, const struct communicator *parent);
/* Ignores NULL. */
void communicator_release(struct communicator *communicator);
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

static inline struct envelope envelope_arrived(struct communicator *communicator,
					       struct mpi_status status)
{
	int peer = communicator_peer(communicator, status.source);
	return peer < 0 ? (struct envelope){communicator, NO_PEER, NO_TAG, -1}
			: (struct envelope){communicator, peer, status.tag, status.bytes};
}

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

bool request_any_is_known(void);

/* Once MPI has completed a request, it may give the handle to another thread, which must
 * not find what it stood for. So a call claims its requests first, under any address of
 * its own. The result is their `owner` until it gives back those that are left. */
const void *request_claim(const word *handles, size_t count, const void *address);
void request_give_back(const word *handles, size_t count, const void *owner);

/* NULL if there is none. A NULL `owner` finds one that is not claimed. */
struct request *request_find(word handle, const void *owner);
void request_remove(struct request *request);
/* The same, but leaves the reference to its communicator to the caller. */
struct envelope request_take(struct request *request);
