/* Percentiles of any number of durations, in fixed memory and within 2%. */
#pragma once

#include <stdint.h>

enum {
	HISTOGRAM_STEP_BITS = 5,
	HISTOGRAM_SIZE = (64 - HISTOGRAM_STEP_BITS) << HISTOGRAM_STEP_BITS
};

/* Each doubling of the duration is cut into equal steps. */
struct histogram {
	uint64_t counts[HISTOGRAM_SIZE];
};

static inline void histogram_add(struct histogram *histogram, int64_t ns)
{
	uint64_t value = ns > 0 ? (uint64_t)ns : 0;
	int shift = 63 - __builtin_clzll(value | 1 << HISTOGRAM_STEP_BITS) - HISTOGRAM_STEP_BITS;
	histogram->counts[(shift << HISTOGRAM_STEP_BITS) + (value >> shift)]++;
}

/* The least duration that `percent` of the `count` added ones do not exceed. */
int64_t histogram_percentile(const struct histogram *histogram, uint64_t count, int percent);
