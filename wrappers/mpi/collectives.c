/* Collectives, the making of communicators, and calls with little to say. */
#include "wrappers/mpi/invocation.h"

int mpi_plain(struct invocation *in)
{
	int result = invocation_run(in);
	if (!result && HAS('n'))
		field_list_add(&in->call.fields, FIELD_BYTES,
			       invocation_bytes(in, ARGUMENT('n'), ARGUMENT('t')));
	return invocation_end(in, result);
}

/* Of one rank's block; -1 where MPI has ignored the count and the datatype. */
static int64_t block_bytes(const struct invocation *in)
{
	/* A negative root is MPI_ROOT or MPI_PROC_NULL, in an intercommunicator. */
	if (!HAS('n') || INTEGER('o') < 0)
		return -1;
	if (!HAS('b') || ARGUMENT('b') != mpi.in_place)
		return invocation_bytes(in, ARGUMENT('n'), ARGUMENT('t'));
	return HAS('N') ? invocation_bytes(in, ARGUMENT('N'), ARGUMENT('T')) : -1;
}

static void describe(struct invocation *in, struct communicator *communicator, int64_t bytes)
{
	int root = HAS('o') ? communicator_peer(communicator, INTEGER('o')) : NO_PEER;
	invocation_describe(in, &(struct envelope){communicator, root, NO_TAG, bytes});
	if (communicator)
		field_list_add(&in->call.fields, FIELD_COUNT, communicator->size);
}

int mpi_collective(struct invocation *in)
{
	describe(in, in->communicator, -1);
	int result = invocation_run(in);
	if (result)
		return invocation_end(in, result);
	invocation_learn_communicator(in);
	describe(in, in->communicator, block_bytes(in));
	return invocation_end(in, 0);
}

int mpi_derive(struct invocation *in)
{
	int result = invocation_run(in);
	if (result)
		return invocation_end(in, result);
	/* All members of the parent make these calls in one order, so they count alike. */
	invocation_learn_communicator(in);
	if (in->communicator)
		in->communicator->derived_count++;
	word handle = mpi_handle_at(ARGUMENT('C'), 0);
	if (handle != mpi.null_communicator) {
		communicator_forget(handle);
		struct communicator *made = communicator_learn(handle, in->communicator);
		describe(in, made, -1);
		communicator_release(made);
	}
	return invocation_end(in, 0);
}

int mpi_free_communicator(struct invocation *in)
{
	if (ARGUMENT('C')) {
		word handle = mpi_handle_at(ARGUMENT('C'), 0);
		struct communicator *freed = communicator_find(handle);
		describe(in, freed, -1);
		communicator_release(freed);
		communicator_forget(handle);
	}
	return invocation_end(in, invocation_run(in));
}
