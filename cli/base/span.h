/* A stretch of time. It is empty if it ends before it starts. */
#pragma once

#include <stdint.h>

/* INT64_MAX as the end: still open when the trace ends. */
struct time_span {
	int64_t start_ns, end_ns;
};

static inline struct time_span span_common(struct time_span a, struct time_span b)
{
	return (struct time_span){a.start_ns > b.start_ns ? a.start_ns : b.start_ns,
				  a.end_ns < b.end_ns ? a.end_ns : b.end_ns};
}

static inline struct time_span span_around(struct time_span a, struct time_span b)
{
	return (struct time_span){a.start_ns < b.start_ns ? a.start_ns : b.start_ns,
				  a.end_ns > b.end_ns ? a.end_ns : b.end_ns};
}

static inline int64_t span_ns(struct time_span span)
{
	return span.end_ns > span.start_ns
		       ? (int64_t)((uint64_t)span.end_ns - (uint64_t)span.start_ns)
		       : 0;
}
