/* stream.json, filled from a template: inside the traced process a JSON
 * library would share the program's allocator and symbols. */
#pragma once

#include "base/builder.h"

enum { LOOM_NAME_SIZE = 96, BOOT_ID_SIZE = 40, METADATA_SIZE_LIMIT = 16 << 10 };

/* What the streams of one process have in common. Part of the rings' layout. */
struct identity {
	/* Above 0. Raising it makes each stream.json be written again. */
	uint32_t version;
	/* `stream_pid` is `pid` or an alias of it. `rank` is -1 outside MPI;
	 * `rank_count` is above 0 as soon as the streams may hold MPI events. */
	int32_t pid, stream_pid, rank, rank_count;
	int64_t wall_offset_ns;
	/* What the clock adds to the machine's CLOCK_MONOTONIC: after a reboot, or if the
	 * loom began in a time namespace. */
	int64_t clock_shift_ns;
	char loom[LOOM_NAME_SIZE], boot_id[BOOT_ID_SIZE];
};

/* Every stream.json of ours starts so, and goes on with 0 or 1: finishing a
 * stream changes one byte, and needs no free block. */
#define METADATA_START "{\"version\": 3, \"ovni\": {\"finished\": "
enum { METADATA_FINISHED_OFFSET = sizeof METADATA_START - 1 };

void metadata_format(struct builder *json, const struct identity *identity, int stream_tid,
		     bool finished);
