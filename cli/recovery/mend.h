/* The state of one mending of a trace's streams: plan.c works it out, and
 * mend.c carries it out. */
#pragma once

#include "cli/recovery/repair.h"

struct patient {
	/* Its metadata was usable, and no live process writes it. */
	bool is_eligible;
	/* Its stream.json is not finished, or not there. */
	bool is_unfinished;
	/* Only we can read its stream.json, as when an editor has added a byte order mark. */
	bool needs_printing;
	/* Some repair has changed it; this one has kept its events. */
	bool was_mended, is_kept;

	bool needs_closing;
	/* What its stream.json is to get for the others. */
	bool lists_cpus, declares, leaves_loom;
};

/* What the streams of one loom add up to. */
struct ward {
	int cpu_count;
	bool has_ranks, has_lister;
};

struct mending {
	const struct repair *repair;
	struct survey survey;
	struct system system;
	/* One for each stream. */
	struct patient *patients;
	/* Of struct ward, by the address of the system's loom. */
	struct table wards;
	/* The system's declarations, and whatever else the events use. */
	struct declarations used;
	/* The corrected clock for a stream without events. */
	int64_t start_ns;
	/* Some threads share CPUs or tasks. */
	bool shares;
};

/* A stream's files, open. `events_fd` is negative if there is no stream.obs. */
struct bedside {
	int directory_fd, events_fd;
	uint64_t size;
	struct scan scan;
};

int mending_plan(struct mending *mending);

/* Scans the stream up to `stop_ns`, as in struct scan. Close it either way. */
int bedside_open(struct bedside *bedside, struct mending *mending, size_t index, int64_t stop_ns);
void bedside_close(struct bedside *bedside);

struct ward *mending_ward(struct mending *mending, size_t index);
