/* Copying traces into a new, finished one. A snapshot is the merge of one trace
 * that keeps its clocks. */
#pragma once

#include "cli/base/destination.h"
#include "cli/base/table.h"
#include "cli/trace/trace.h"

/* One host's clock. Two machines may have one name, and a reboot starts a new clock. */
struct host_clock {
	/* As the streams have it, and as the output will. */
	char *host, *new_host;
	/* Empty and 0 if unknown. `wall_ns` is wall time less the raw clock. */
	char *boot_id;
	int64_t wall_ns;
	/* The input whose clock-offsets.txt covers it, or NULL. */
	const struct input *table;
	int64_t offset_ns;
	/* The earliest raw clock at which one of its streams starts. */
	int64_t first_ns;
};

struct input_stream {
	/* The text of its stream.json, and the boot id in that. */
	char *metadata, *boot_id;
	/* NULL if it names no loom. */
	struct host_clock *clock;
};

struct input {
	struct trace *trace;
	struct input_stream *streams;
	size_t stream_count;
	/* Of struct host_clock, by host. */
	struct table clocks;
};

struct merge {
	struct input *inputs;
	struct host_clock **clocks;
	size_t input_count, clock_count;
	/* The earliest corrected clock of all. */
	int64_t start_ns;
};

/* Runs either command on its directories, of which NULL is the default one.
 * Returns the exit status. */
int merge_traces(const char *output, const char *const *directories, size_t count, bool aligns);

/* clocks.c: finds the clocks and their offsets. Unless it `aligns`, these stay as they are. */
void clocks_find(struct merge *merge, bool aligns);
void clocks_write(const struct merge *merge, struct destination *destination);
void clocks_free(struct merge *merge);

/* names.c: stores the names of the addresses in the new trace, which must be valid. */
void names_write(const struct merge *merge, struct destination *destination);

/* streams.c: writes every stream. Inputs share a loom of one name unless they
 * stay `apart`. Returns 0, -ERANGE in silence if a shared loom has no pid left,
 * or a negative errno after printing the cause. */
int streams_write(const struct merge *merge, struct destination *destination, bool apart);
