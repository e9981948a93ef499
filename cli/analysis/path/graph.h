/* The recent past of every thread, as slices of time with the links between them.
 *
 * A path runs backwards from a thread's end, and changes to the waker at each wait that has
 * one. Which thread will end last is not known during the pass, so the older slices are
 * folded, from time to time, into the trail that leads to each thread. */
#pragma once

#include "cli/analysis/path/trail.h"

struct graph {
	/* By thread index; NULL once a thread's past can no longer matter. */
	struct strand **strands;
	size_t thread_count;
	/* Those that are not NULL. */
	struct strand **kept;
	size_t kept_count;
	/* Since the last fold; and the clocks of the last two. */
	size_t slice_count;
	int64_t fold_ns, previous_fold_ns;
	struct trails trails;
	/* The paths of the runs that are over. It starts as a new trail. */
	struct trail *whole;
};

/* Its first slice is empty, and takes the link from its creator. */
void graph_begin_thread(struct graph *graph, const struct thread *thread);
/* From the end of the thread's last slice to `end_ns`, which is no earlier. */
void graph_add(struct graph *graph, const struct doing *doing, int64_t end_ns, int64_t sampled_ns);
/* Both threads have their slices up to the link's ends. */
void graph_link(struct graph *graph, const struct link *link);
void graph_end_thread(struct graph *graph, const struct thread *thread);
/* Free the list. */
const struct thread **graph_living_threads(const struct graph *graph, const struct process *process,
					   size_t *count);
/* Appends the path that ends with `last` to `whole`, and forgets every thread. */
void graph_end_run(struct graph *graph, const struct thread *last);
void graph_free(struct graph *graph);
