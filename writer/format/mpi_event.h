/* A call that ovni's MPI model knows is framed by that model's events, not by
 * marks. Such a call takes the place of the thread's one waiting call: the model
 * needs a running thread, so no state event may lie inside it, and inside
 * another wait it falls back to marks.
 *
 * Both events carry the call's id, which tells them from a program's own. In the
 * commonest calls, the exit carries the values instead, and no record precedes it. */
#pragma once

#include "calls/table.h"
#include "writer/format/event.h"

enum { MPI_MODEL = 'M', MPI_EVENT_SIZE = EVENT_HEADER_SIZE + sizeof(uint16_t) };

/* A call that succeeded, and moved one message in MPI_COMM_WORLD. */
struct short_message {
	/* SITE in the low 48 bits; PEER in the high 16. */
	uint64_t site_and_peer;
	uint32_t bytes, tag;
};

enum { MPI_SHORT_EXIT_SIZE = EVENT_HEADER_SIZE + sizeof(struct short_message) };

/* 0 if the model has no event for the call. */
static inline uint32_t mpi_entry_mcv(unsigned id)
{
	unsigned row = id - FIRST_MPI_CALL;
	return row < MPI_CALL_LIMIT && call_mpi_events[row][0]
		       ? MCV(MPI_MODEL, call_mpi_events[row][0], call_mpi_events[row][1])
		       : 0;
}

static inline uint8_t *mpi_put_entry(uint8_t *to, uint64_t clock_ns, uint16_t id)
{
	return event_put(to, mpi_entry_mcv(id), clock_ns, &id, sizeof id);
}

static inline uint32_t mpi_exit_mcv(unsigned id)
{
	const char *entry = call_mpi_events[id - FIRST_MPI_CALL];
	return MCV(MPI_MODEL, entry[0], entry[1] == '[' ? ']' : entry[1] - 'a' + 'A');
}

static inline uint8_t *mpi_put_exit(uint8_t *to, uint64_t clock_ns, uint16_t id)
{
	return event_put(to, mpi_exit_mcv(id), clock_ns, &id, sizeof id);
}

static inline bool mpi_event_is_short_exit(const uint8_t *event)
{
	return event[0] == EVENT_HEAD(0, sizeof(struct short_message)) && event[1] == MPI_MODEL;
}

/* The call that the event enters or leaves, or 0 if it is not one of these. */
static inline unsigned mpi_event_call(const uint8_t *event)
{
	if (event[0] != (uint8_t)EVENT_HEAD(0, sizeof(uint16_t)) || event[1] != MPI_MODEL)
		return 0;
	uint16_t id;
	memcpy(&id, event + EVENT_HEADER_SIZE, sizeof id);
	return mpi_entry_mcv(id) ? id : 0;
}

static inline bool mpi_event_is_entry(const uint8_t *event)
{
	return event_mcv(event) == mpi_entry_mcv(mpi_event_call(event));
}
