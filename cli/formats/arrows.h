/* Finds which thread set which going. Feed it from a replay's hooks, with every
 * thread and call, filtered or not; it calls back as each arrow becomes known.
 *
 * Arrows come in no order, and perhaps well after both their ends, but never
 * before the calls at their ends were fed. Memory is bounded: when too many waits
 * are undecided at once, the oldest is settled with what is known. */
#pragma once

#include "cli/replay/replay.h"

enum arrow_kind {
	/* From the call that made a thread or process, to its start. */
	ARROW_CREATE,
	/* From an unlock, signal or post, to the end of the wait that it ended. */
	ARROW_WAKE,
	/* From the end of a thread, to the end of the join that waited for it. */
	ARROW_JOIN,
	/* From the start of an MPI send, to the end of the call that received it. */
	ARROW_MESSAGE,
	ARROW_KIND_COUNT
};

/* "create", "wake", … */
extern const char *const arrow_kind_names[ARROW_KIND_COUNT];

struct arrow {
	enum arrow_kind kind;
	/* Two different threads; either may have ended. */
	struct thread *from, *to;
	int64_t from_ns, to_ns;
	/* How long the call that ends at `to_ns` lasted; 0 for ARROW_CREATE. */
	int64_t waited_ns;
};

typedef void arrow_handler(void *context, const struct arrow *arrow);

struct arrows;

struct arrows *arrows_open(arrow_handler *handler, void *context);
void arrows_thread_begin(struct arrows *arrows, struct thread *thread);
void arrows_record(struct arrows *arrows, const struct thread *thread, enum record_kind kind,
		   const struct fields *fields);
void arrows_call_begin(struct arrows *arrows, const struct call *call);
void arrows_call_end(struct arrows *arrows, const struct call *call);
/* Every call has ended by now, so no arrow is outstanding. */
void arrows_close(struct arrows *arrows);
