#include "cli/formats/otf2/mpi.h"
#include "cli/base/memory.h"

#include <inttypes.h>

#define COLLECTIVE(name, OPERATION, ROLE) \
	[CALL_MPI_##name] = {OTF2_COLLECTIVE_OP_##OPERATION, OTF2_REGION_ROLE_##ROLE}

/* OTF2 has no operation for the others. */
static const struct collective {
	OTF2_CollectiveOp operation;
	OTF2_RegionRole role;
} collectives[CALL_ID_LIMIT] = {
	COLLECTIVE(Barrier, BARRIER, BARRIER),
	COLLECTIVE(Bcast, BCAST, COLL_ONE2ALL),
	COLLECTIVE(Scatter, SCATTER, COLL_ONE2ALL),
	COLLECTIVE(Scatterv, SCATTERV, COLL_ONE2ALL),
	COLLECTIVE(Gather, GATHER, COLL_ALL2ONE),
	COLLECTIVE(Gatherv, GATHERV, COLL_ALL2ONE),
	COLLECTIVE(Reduce, REDUCE, COLL_ALL2ONE),
	COLLECTIVE(Allgather, ALLGATHER, COLL_ALL2ALL),
	COLLECTIVE(Allgatherv, ALLGATHERV, COLL_ALL2ALL),
	COLLECTIVE(Alltoall, ALLTOALL, COLL_ALL2ALL),
	COLLECTIVE(Alltoallv, ALLTOALLV, COLL_ALL2ALL),
	COLLECTIVE(Alltoallw, ALLTOALLW, COLL_ALL2ALL),
	COLLECTIVE(Allreduce, ALLREDUCE, COLL_ALL2ALL),
	COLLECTIVE(Reduce_scatter, REDUCE_SCATTER, COLL_ALL2ALL),
	COLLECTIVE(Reduce_scatter_block, REDUCE_SCATTER_BLOCK, COLL_ALL2ALL),
	COLLECTIVE(Scan, SCAN, COLL_OTHER),
	COLLECTIVE(Exscan, EXSCAN, COLL_OTHER),
};

struct communicator {
	OTF2_CommRef reference;
	/* The ranks that were seen to use it. */
	struct table members;
};

struct steps {
	struct mpi_step *items;
	size_t count;
};

struct otf2_mpi {
	int rank_count;
	/* By the number that the trace gives them. */
	struct table communicators;
	/* By thread index: those of its open call. */
	struct steps *steps;
	size_t thread_count;
};

/* Returns 0 unless each rank is one process of the trace. */
static int count_ranks(const struct trace *trace)
{
	struct table ranks = {0};
	int rank_count = 0;
	bool is_one_job = true;
	for (size_t i = 0; i < trace->stream_count; i++) {
		const struct stream *stream = &trace->streams[i];
		if (stream->rank < 0)
			continue;
		void **slot = table_slot(&ranks, (uint64_t)stream->rank);
		const struct stream *first = *slot = *slot ?: (void *)stream;
		rank_count = rank_count ?: stream->rank_count;
		is_one_job &= stream->rank < rank_count && stream->rank_count == rank_count &&
			      stream->pid == first->pid && stream->loom == first->loom;
	}
	is_one_job &= ranks.count == (size_t)rank_count;
	table_clear(&ranks, NULL);
	return is_one_job ? rank_count : 0;
}

struct otf2_mpi *otf2_mpi_open(const struct export_job *job)
{
	struct otf2_mpi mpi = {.rank_count = job->filter.kinds ? 0 : count_ranks(job->trace)};
	return mpi.rank_count ? copy_bytes(&mpi, sizeof mpi) : NULL;
}

static void free_communicator(void *communicator)
{
	table_clear(&((struct communicator *)communicator)->members, NULL);
	free(communicator);
}

void otf2_mpi_close(struct otf2_mpi *mpi)
{
	if (!mpi)
		return;
	table_clear(&mpi->communicators, free_communicator);
	for (size_t i = 0; i < mpi->thread_count; i++)
		free(mpi->steps[i].items);
	free(mpi->steps);
	free(mpi);
}

static struct steps *steps_of(struct otf2_mpi *mpi, const struct track *track)
{
	return ARRAY_AT(mpi->steps, mpi->thread_count, track->thread->index);
}

static void add_step(struct otf2_mpi *mpi, const struct track *track, const struct fields *fields,
		     struct mpi_step step)
{
	int rank = track->thread->process->rank;
	if (rank < 0)
		return;
	uint64_t number = (uint64_t)fields_number(fields, FIELD_COMMUNICATOR, 0);
	struct communicator *communicator =
		table_object(&mpi->communicators, number, sizeof *communicator);
	if (!communicator->members.count)
		communicator->reference = (OTF2_CommRef)mpi->communicators.count - 1;
	table_slot(&communicator->members, (uint64_t)rank);
	if (step.peer != OTF2_COLLECTIVE_ROOT_NONE)
		table_slot(&communicator->members, step.peer);
	step.communicator = communicator->reference;
	struct steps *steps = steps_of(mpi, track);
	ARRAY_APPEND(steps->items, steps->count, step);
}

static uint32_t peer_of(const struct otf2_mpi *mpi, const struct fields *fields)
{
	int64_t peer = fields_number(fields, FIELD_PEER, -1);
	return peer >= 0 && peer < mpi->rank_count ? (uint32_t)peer : OTF2_COLLECTIVE_ROOT_NONE;
}

static void add_message(struct otf2_mpi *mpi, const struct track *track,
			const struct fields *fields, bool sends)
{
	int64_t bytes = fields_number(fields, FIELD_BYTES, -1);
	struct mpi_step step = {
		.kind = sends ? MPI_STEP_SEND : MPI_STEP_RECEIVE,
		.peer = peer_of(mpi, fields),
		.tag = (uint32_t)fields_number(fields, FIELD_TAG, 0),
		.sent_bytes = sends ? (uint64_t)bytes : 0,
		.received_bytes = sends ? 0 : (uint64_t)bytes,
	};
	if (step.peer != OTF2_COLLECTIVE_ROOT_NONE && bytes >= 0)
		add_step(mpi, track, fields, step);
}

void otf2_mpi_add_message(struct otf2_mpi *mpi, const struct track *track,
			  const struct fields *fields)
{
	add_message(mpi, track, fields, fields_number(fields, FIELD_CAUSE, 0) == DIRECTION_SENT);
}

static void add_collective(struct otf2_mpi *mpi, const struct track *track, const struct call *call)
{
	const struct collective *collective = &collectives[call->id];
	struct mpi_step step = {MPI_STEP_BEGIN, collective->operation,
				.peer = peer_of(mpi, call->fields)};
	bool is_root = step.peer == (uint32_t)track->thread->process->rank;
	if (is_root || collective->role != OTF2_REGION_ROLE_COLL_ONE2ALL)
		step.sent_bytes = call->bytes;
	if (is_root || collective->role != OTF2_REGION_ROLE_COLL_ALL2ONE)
		step.received_bytes = call->bytes;
	add_step(mpi, track, call->fields, step);
	step.kind = MPI_STEP_END;
	add_step(mpi, track, call->fields, step);
}

const struct mpi_step *otf2_mpi_steps(struct otf2_mpi *mpi, const struct track *track,
				      const struct call *call, size_t *count)
{
	*count = 0;
	if (call_table[call->id].group != GROUP_MPI)
		return NULL;
	if (call->effect == EFFECT_SEND || call->effect == EFFECT_RECEIVE)
		add_message(mpi, track, call->fields, call->effect == EFFECT_SEND);
	else if (collectives[call->id].role && call_succeeded(call) &&
		 fields_has(call->fields, FIELD_COMMUNICATOR))
		add_collective(mpi, track, call);
	struct steps *steps = steps_of(mpi, track);
	*count = steps->count;
	steps->count = 0;
	return steps->items;
}

void otf2_mpi_write(OTF2_EvtWriter *writer, uint64_t time_ns, const struct mpi_step *step)
{
	if (step->kind == MPI_STEP_SEND)
		OTF2_EvtWriter_MpiSend(writer, NULL, time_ns, step->peer, step->communicator,
				       step->tag, step->sent_bytes);
	else if (step->kind == MPI_STEP_RECEIVE)
		OTF2_EvtWriter_MpiRecv(writer, NULL, time_ns, step->peer, step->communicator,
				       step->tag, step->received_bytes);
	else if (step->kind == MPI_STEP_BEGIN)
		OTF2_EvtWriter_MpiCollectiveBegin(writer, NULL, time_ns);
	else
		OTF2_EvtWriter_MpiCollectiveEnd(writer, NULL, time_ns, step->operation,
						step->communicator, step->peer, step->sent_bytes,
						step->received_bytes);
}

OTF2_RegionRole otf2_mpi_role(const char *name)
{
	int id = call_find(name, strlen(name));
	if (id <= 0)
		return OTF2_REGION_ROLE_FUNCTION;
	if (call_table[id].effect == EFFECT_SEND || call_table[id].effect == EFFECT_RECEIVE)
		return OTF2_REGION_ROLE_POINT2POINT;
	return collectives[id].role ?: OTF2_REGION_ROLE_FUNCTION;
}

static int compare_ranks(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Group 0 has the location of each rank, and the group of a communicator follows. */
void otf2_mpi_define(const struct otf2_mpi *mpi, const struct timeline *timeline,
		     struct otf2_definitions *definitions)
{
	uint64_t *members = allocate_array((size_t)mpi->rank_count, sizeof *members);
	for (size_t i = timeline->track_count; i-- > 0;) {
		const struct thread *thread = timeline->tracks[i]->thread;
		int rank = thread->process->rank;
		if (rank >= 0 && (thread->tid == thread->process->pid || !members[rank]))
			members[rank] = i;
	}
	OTF2_GlobalDefWriter_WriteGroup(definitions->writer, 0,
					otf2_string(definitions, "MPI ranks"),
					OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI,
					OTF2_GROUP_FLAG_NONE, (uint32_t)mpi->rank_count, members);
	TABLE_FOR_EACH (entry, &mpi->communicators) {
		const struct communicator *communicator = entry->value;
		bool is_world = entry->number == 0;
		size_t count = is_world ? (size_t)mpi->rank_count : communicator->members.count;
		for (size_t i = 0; i < count; i++)
			members[i] = is_world ? i : communicator->members.entries[i].number;
		ARRAY_SORT(members, count, compare_ranks);
		OTF2_StringRef name = otf2_made_string(
			definitions, is_world ? copy_string("MPI_COMM_WORLD")
					      : format_string("0x%" PRIx64, entry->number));
		OTF2_GlobalDefWriter_WriteGroup(definitions->writer, communicator->reference + 1,
						name, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI,
						OTF2_GROUP_FLAG_GLOBAL_MEMBERS, (uint32_t)count,
						members);
		OTF2_GlobalDefWriter_WriteComm(definitions->writer, communicator->reference, name,
					       communicator->reference + 1, OTF2_UNDEFINED_COMM,
					       OTF2_COMM_FLAG_NONE);
	}
	free(members);
}
