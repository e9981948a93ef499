/* The looms, processes and declarations that a trace's metadata describes, and
 * the parts of the check that share them. A function that returns bool has
 * filled in `fault` if it returns false. */
#pragma once

#include "cli/base/table.h"
#include "cli/trace/reader/reader.h"
#include "cli/trace/survey.h"
#include "cli/validity/check.h"

struct system_loom {
	const char *name;
	/* From a CPU's phyid to its index plus one. */
	struct table cpus;
	/* Of struct system_process, by pid. */
	struct table processes;
	int64_t clock_offset_ns;
	/* The first of its streams, to blame for what the loom lacks. */
	size_t first_stream;
	/* While events are replayed: who runs on each physical CPU. */
	struct system_thread **runners;
};

struct system_process {
	int app_id, rank, rank_count;
	size_t first_stream;
	/* From a tid to the stream's index plus one. */
	struct table threads;
	/* While events are replayed; see tasks.c. */
	struct table task_types, tasks, bodies;
};

/* One for each stream. `loom` is NULL if the stream is not a thread's. */
struct system_thread {
	struct system_loom *loom;
	struct system_process *process;
	/* While events are replayed. */
	enum run_state state;
	int cpu;
	struct task_stacks *task_stacks;
};

struct system {
	/* Only what the reader needs is filled in. */
	struct trace trace;
	struct system_thread *threads;
	struct table looms;
	struct declarations declarations;
	/* Texts that all streams must agree on: titles, labels and counters. */
	struct table agreed;
	/* Equal labels of task types have one entry here. */
	struct table task_labels;
};

/* metadata.c. The system borrows the directory and the survey. */
void system_init(struct system *system, const char *directory, const struct survey *survey);
/* Takes in one stream's parsed stream.json. */
bool system_add_stream(struct system *system, struct stream *stream, const cJSON *metadata,
		       struct fault *fault);
/* What some stream of the loom had to say; sets whom to blame. */
bool system_loom_is_whole(const struct system_loom *loom, size_t *stream, struct fault *fault);
void system_free(struct system *system);

/* declarations.c: models, mark types and counters. */
bool system_add_declarations(struct system *system, const cJSON *metadata, struct fault *fault);

/* offsets.c: gives each loom its offset, if the file exists. Sets `last_line` if
 * rows after it were ignored. Returns 0, with or without a fault, or a negative
 * errno after printing the cause. */
int system_load_offsets(struct system *system, const char *path, size_t *last_line,
			struct fault *fault);

/* cpus.c and tasks.c: the rules between threads. Events must come in time
 * order, from streams that keep their own rules. */
bool cpus_take(struct system *system, const struct event *event, struct fault *fault);
bool tasks_take(struct system *system, const struct event *event, struct fault *fault);
void tasks_free(struct task_stacks *stacks);
