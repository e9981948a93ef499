/* A batch job and a leak both grow a heap and never free it. What tells them apart is that a
 * service works in rounds, after each of which it should hold what it held before: it takes the
 * next request, or rests until a timer ends. */
#pragma once

#include "cli/analysis/analysis.h"
#include "cli/replay/heap.h"

/* Of one process, in its latest image. Zeroed at first. */
struct heap_rounds {
	/* When the first and the last began; 0 if none did. */
	int64_t first_ns, last_ns;
	/* The rest is private. */
	const struct heap *heap;
	int64_t least_bytes, last_bytes, rest_ns;
	uint64_t request_count, rise_count;
	size_t child_count;
	bool has_answered;
};

/* `all` has them by the index of their process. */
void heap_rounds_add_call(struct table *all, const struct analysis *analysis,
			  const struct call *call);
/* `change` is 1 as a thread begins, and -1 as it ends. */
void heap_rounds_count_child(struct table *all, const struct thread *thread, int change);

bool heap_rounds_are_requests(const struct heap_rounds *rounds);

/* Whether they are the process's way of life, and left more and more in `heap`. */
bool heap_rounds_pile_up(const struct heap_rounds *rounds, const struct heap *heap);
