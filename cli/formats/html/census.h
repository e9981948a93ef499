/* How many threads are in each state over time, for the page's overview. The
 * bins are fixed in number, and widen as the trace goes on. */
#pragma once

#include "cli/formats/html/digits.h"

enum { CENSUS_BINS = 4096 };

/* A zeroed struct is empty. */
struct census {
	/* A bin lasts 2^shift nanoseconds. */
	int shift;
	struct census_cell {
		/* The change in threads, and the time that this adds within the bin. */
		int64_t step;
		double ns;
	} cells[CENSUS_BINS][STATE_COUNT];
};

/* From `time_ns` on, `step` more threads are in `state`. Changes come in any order. */
void census_change(struct census *census, int64_t time_ns, enum state state, int step);

/* The same for a while only. */
static inline void census_add(struct census *census, int64_t start_ns, int64_t end_ns,
			      enum state state, int step)
{
	int64_t bin = end_ns >> census->shift;
	if (bin < CENSUS_BINS && bin == start_ns >> census->shift) {
		census->cells[bin][state].ns += (double)step * (double)(end_ns - start_ns);
		return;
	}
	census_change(census, start_ns, state, step);
	census_change(census, end_ns, state, -step);
}

/* The length of a bin, their number, and the time that each has in each state. */
void census_pack(struct census *census, int64_t duration_ns, struct digits *to);
