/* What the parts of the path section share. */
#pragma once

#include "cli/analysis/pass.h"
#include "cli/analysis/path/graph.h"

struct path_state {
	struct critical_path path;
	struct analysis *analysis;
	struct graph graph;
	/* Of the run in hand: its number, and the process that has ended last. */
	size_t run_count;
	const struct process *last_process;
	/* Sets of process indexes: those that listen for connections, and that are paused. */
	struct table listeners, paused;
	/* The set of those that a traced call told to end. */
	struct table stopped_pids;
	uint64_t accept_count, connect_count;
	/* The time on the path that may have waited for anything. */
	int64_t doubt_ns;
	/* struct path_step, by program, function and kind. */
	struct table steps;
};

static inline struct path_state *path_state_of(const struct analysis *analysis)
{
	return analysis->pass->states[SECTION_path];
}

/* steps.c: makes `path` from `whole`. */
void steps_make(struct path_state *state);
/* cost.c: then gives threads and processes their times on it. */
void costs_prepare(struct path_state *state);
/* print.c */
void path_print(struct sheet *sheet, void *state);
void path_print_json(struct sheet *sheet, void *state);
