/* What the page shows of a trace, gathered in one pass and in bounded memory:
 * a row of lanes for each thread, arrows, phases, and an overview. */
#pragma once

#include "cli/formats/arrows.h"
#include "cli/formats/export.h"
#include "cli/formats/html/census.h"
#include "cli/formats/html/lanes.h"

enum {
	/* Threads and processes together. */
	ROW_LIMIT = 130000,
	DEPTH_LIMIT = 24,
	ARROW_LIMIT = 50000,
	PHASE_LIMIT = 5000,
};

/* The lanes of a row, from the top. */
enum shelf { SHELF_TRACER, SHELF_CALLS, SHELF_REGIONS, SHELF_MARKS, SHELF_EVENTS };

struct row {
	/* Sorted by shelf, then depth. */
	struct row_lane {
		enum shelf shelf;
		int depth;
		struct lane *lane;
	} * lanes;
	size_t lane_count;
	/* In the page. */
	size_t index;
};

/* Something that a thread began and that no call stands for. */
struct stretch {
	/* What ends it; see gather.c. */
	uint64_t key;
	enum shelf shelf;
	int depth;
	struct label label;
	int64_t start_ns;
	/* Of a mark that has no label; else 0. */
	int64_t mark_value;
};

/* Of a thread, during the pass. */
struct chart_thread {
	/* NULL until it has something to show. */
	struct row *row;
	bool has_ended;
	/* How many calls are open, and how many enclose the outermost that may block,
	 * plus one. */
	int open_calls, blocking_depth;
	/* The last moment before any gap. */
	int64_t seen_ns;
	struct stretch *stretches;
	size_t stretch_count;
};

struct chart {
	const struct trace *trace;
	struct filter *filter;
	struct lanes lanes;
	struct census census;
	/* For activity_of(). */
	struct table futex_sites;
	/* By the index of a thread, a stream and a process. */
	struct chart_thread *tracks;
	struct thread **stream_threads;
	bool *process_has_row;
	size_t track_count, stream_count, process_count, row_count;

	struct arrows *arrow_finder;
	struct kept_arrow {
		struct arrow arrow;
		int64_t weight_ns;
		uint64_t serial;
	} * arrows;
	struct kept_phase {
		char *name;
		int64_t start_ns;
	} * phases;
	size_t arrow_count, phase_count;

	uint64_t call_count, arrows_seen;
	/* For want of room. */
	uint64_t threads_left_out, items_left_out, phases_left_out;
};

extern const struct replay_hooks chart_hooks;

/* Replay with chart_hooks and the chart as their context, then finish it. */
struct chart *chart_open(struct export_job *job);
void chart_finish(struct chart *chart);
void chart_free(struct chart *chart);

/* A clock as the page counts time. */
int64_t chart_time(const struct chart *chart, int64_t clock_ns);
/* Where the page's time starts, given --from. */
int64_t chart_start(const struct chart *chart);
/* NULL if the thread is not on the page. */
struct row *chart_row(const struct chart *chart, const struct thread *thread);

/* For the hooks. Times are clocks. */
struct chart_thread *chart_thread(struct chart *chart, const struct thread *thread);
/* Makes the row if the filter selects the thread and there is room; else NULL. */
struct row *chart_add_row(struct chart *chart, const struct thread *thread);
/* Puts an item at the stretch's depth, or below where that is taken. `call` may be NULL. */
void chart_place(struct chart *chart, const struct thread *thread, const struct stretch *stretch,
		 int64_t end_ns, const struct call *call);
/* For the overview: a thread has ended; and it was in `state` for a while, instead
 * of running. */
void chart_count_life(struct chart *chart, const struct thread *thread);
void chart_count_stretch(struct chart *chart, const struct thread *thread, enum state state,
			 int64_t start_ns, int64_t end_ns);
