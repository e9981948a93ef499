/* The memory of a process: what the kernel counted, and under `run --heap` who held it.
 * All of it is complete only after the pass. */
#pragma once

#include "cli/base/table.h"
#include "cli/replay/replay.h"

/* What one stack has allocated and not freed. */
struct holding {
	struct site site;
	int64_t bytes, most_bytes;
	/* The records in which it had more than ever before. */
	uint64_t rise_count;
	int64_t first_rise_ns, last_rise_ns;
	/* The rest is private. */
	int64_t bytes_at_peak, peak_bytes;
};

/* Until the next one. In a long run, it stands for several records. */
struct heap_level {
	int64_t clock_ns, least_bytes, most_bytes, last_bytes;
};

/* Of one image. In a forked child it has only what the child allocated. */
struct heap {
	const struct image *image;
	/* `block_peak_bytes` is the peak without anonymous mappings. */
	int64_t bytes, peak_bytes, block_peak_bytes, peak_ns;
	/* See enum heap_note. */
	bool is_exact, has_own_allocator, is_incomplete;
	/* The last allocation that failed; 0 bytes if none did. */
	int64_t refused_bytes;
	struct site refused_site;
	/* Of struct holding. */
	struct table holdings;
	/* In the order of time. */
	struct heap_level *levels;
	size_t level_count;
	/* Private: the least distance of two levels. */
	int64_t resolution_ns;
};

enum heap_moment { HEAP_AT_PEAK, HEAP_AT_END };

/* Ends with NULL. */
extern const char *const heap_moment_names[];

/* What an exec has discarded is no leak. */
int64_t heap_leaked_bytes(const struct heap *heap);
int64_t holding_bytes(const struct heap *heap, const struct holding *holding,
		      enum heap_moment moment);
int64_t heap_end_ns(const struct heap *heap);
/* Its leak, if that came bit by bit over a good part of the run from `since_ns` on; else 0. */
int64_t holding_grown_bytes(const struct heap *heap, const struct holding *holding,
			    int64_t since_ns);
/* Some of its records were lost, so its holdings do not add up. */
bool heap_has_gaps(const struct heap *heap);

#define FOR_EACH_HEAP(item, replay) \
	for (const struct heap *(item) = heap_next(replay, NULL); (item); \
	     (item) = heap_next(replay, item))
const struct heap *heap_next(const struct replay *replay, const struct heap *heap);

/* The largest of its images; -1 if unknown. A fork that led to an exec is only a copy of its
 * parent, and does not count. */
int64_t process_peak_rss_bytes(const struct process *process);

/* Otherwise it was killed or still runs, and may have had more. */
static inline bool process_has_final_peak(const struct process *process)
{
	return process->image->has_final_peak;
}
