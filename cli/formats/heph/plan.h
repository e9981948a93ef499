/* Which ovni thread, and which of its mark types, takes each event of a Heph trace.
 * A stream is one thread, whatever its substreams. Marks of one type must nest, so
 * events that cross go to side threads. */
#pragma once

#include "cli/base/table.h"
#include "cli/formats/heph/file.h"

struct heph_thread {
	int pid, tid;
	/* From the event of our own export that describes the thread, else NULL. */
	char *program;
	char *name;
	uint64_t start_ns, end_ns;
	/* Events that the counters of its stream show to be missing. */
	uint64_t missing_count;
	/* Its events are calls of the table, with their fields as attributes. */
	bool holds_calls;
	/* It only shows events of another thread's stream, and does no work of its own. */
	bool is_beside;
	/* Its marks have several types, and so may cross. */
	bool is_crowded;
};

struct heph_plan {
	struct heph_thread *threads;
	size_t thread_count;
	int mark_type_count;
	/* The file is an export of ours, whose substreams are no actors. */
	bool is_own;
	uint64_t start_ns;
};

/* Warns of gaps in the counters, drops the entries that describe threads, and
 * sorts the rest by thread, then by start with the enclosing one first. */
void heph_plan(struct heph_plan *plan, struct heph_file *file);
void heph_plan_free(struct heph_plan *plan);
