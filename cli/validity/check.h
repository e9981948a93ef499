/* The verdict of `ovniemu -l` on a trace, without the emulator. Nothing on disk changes. */
#pragma once

#include "cli/validity/scan.h"

/* Streams start no further than this from the first one in path order. */
#define HOUR_NS INT64_C(3600000000000)

enum { NO_OFFSET = -1 };

struct problem {
	char *path;
	/* In the file, or NO_OFFSET. */
	int64_t offset;
	struct fault fault;
	/* `ovnitrace repair` has a remedy. */
	bool is_repairable;
};

/* A file has at most one problem: what follows the first cannot be trusted. */
struct verdict {
	struct problem *problems;
	size_t problem_count;
	/* If the one problem lies between threads, its corrected clock; else 0. */
	int64_t conflict_ns;
	size_t stream_count, process_count, loom_count;
	uint64_t event_count;
	struct loss loss;
	/* Where the emulator might disagree about this very trace, in words. */
	char **notes;
	size_t note_count;
};

/* Returns 0, valid or not, or a negative errno after printing why the trace
 * could not be judged. Free the verdict either way. */
int check_trace(const char *directory, struct verdict *verdict);
void verdict_free(struct verdict *verdict);
