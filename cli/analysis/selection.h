/* What a filter leaves of an analysis.
 *
 * Every call is still followed, since who waits for whom depends on all of them. The
 * tables count the selected calls, and "the run" is the time in which some thread is
 * selected. All but the queries at the end are only for an analysis with a filter. */
#pragma once

#include "cli/analysis/analysis.h"

struct selected_thread {
	struct totals totals;
	/* The latest stretch in which it was selected, within the window. */
	struct time_span span;
	/* In the stretches that are over; and in any, waiting for work or asleep. */
	int64_t total_ns, idle_ns;
	size_t region_count;
	bool is_selected, is_shown;
};

struct selection {
	struct filter *filter;
	struct time_span window;
	/* By index. */
	struct selected_thread *threads;
	size_t thread_count;
	struct table live_threads;
	bool is_in_mark;
	/* Of the stretches in which any thread is selected: how many are now, the
	 * latest stretch, and the time in those before it. */
	size_t selected_count;
	struct time_span span;
	int64_t earlier_ns;
};

struct selection *selection_open(struct filter *filter);
void selection_close(struct selection *selection);

void selection_thread_begin(struct analysis *analysis, const struct thread *thread);
void selection_thread_end(struct analysis *analysis, const struct thread *thread);
void selection_new_image(struct analysis *analysis, const struct thread *thread, int64_t clock_ns);
void selection_phase_edge(struct analysis *analysis, const struct phase *phase, bool is_end);
void selection_take_stop(struct analysis *analysis, const struct stay *stay);
/* Whether the call is selected. `part` is then the call, cut to the selected time. */
bool selection_take_call(struct analysis *analysis, const struct call *call, enum activity activity,
			 struct call *part);

/* The selected time up to now, of one thread or, with NULL, of any. */
int64_t selection_time_ns(const struct selection *selection, const struct thread *thread,
			  int64_t clock_ns);
/* Whether a span that ends now holds some of that time. */
bool selection_overlaps(const struct selection *selection, const struct thread *thread,
			struct time_span span);

bool analysis_shows_thread(const struct analysis *analysis, const struct thread *thread);
bool analysis_shows_process(const struct analysis *analysis, const struct process *process);
/* Whether the process was selected when it ended, or got stuck while it was. */
bool analysis_shows_end(const struct analysis *analysis, const struct process *process);
size_t count_shown_threads(const struct analysis *analysis);
size_t count_shown_processes(const struct analysis *analysis);
