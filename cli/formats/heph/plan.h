/* Which ovni thread takes each event of a Heph trace. A thread's marks must
 * nest, so a substream whose events cross is spread over several lanes. */
#pragma once

#include "cli/base/table.h"
#include "cli/formats/heph/file.h"

struct lane {
	int pid, tid;
	/* From the event of our own export that describes the thread, else NULL. */
	char *program;
	char *name;
	uint64_t start_ns, end_ns;
	/* Events that the counters of its stream show to be missing. */
	uint64_t missing_count;
	/* Its events are calls of the table, with their fields as attributes. */
	bool holds_calls;
};

struct heph_plan {
	struct lane *lanes;
	size_t lane_count;
	uint64_t start_ns;
};

/* Warns of gaps in the counters, drops the entries that describe threads, and
 * sorts the rest by lane, then by start with the enclosing one first. */
void heph_plan(struct heph_plan *plan, struct heph_file *file);
void heph_plan_free(struct heph_plan *plan);
