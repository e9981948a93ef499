/* The thresholds that several findings share; docs/report.md quotes them. One that
 * belongs to a single finding is at the top of its file. */
#pragma once

#include "cli/analysis/words.h"

#define MICROSECONDS(count) ((count)*INT64_C(1000))
#define MILLISECONDS(count) ((count)*INT64_C(1000000))

/* Less time than this is not worth a remark. */
#define NOTICEABLE_NS MILLISECONDS(20)
/* The share of the run that a finding takes, and that a note takes. */
#define FINDING_SHARE 0.1
#define NOTE_SHARE 0.25
/* The share of a finding that earns a line of its details. */
#define DETAIL_SHARE 0.1
/* From this starved_share() on, CPUs are short. */
#define SHORTAGE_SHARE 0.2

/* A share that moves with the shortage of CPUs, which mimics many faults. */
struct load_threshold {
	double when_idle, per_starved;
};

static inline double threshold_at(struct load_threshold threshold, double starved)
{
	return threshold.when_idle + threshold.per_starved * starved;
}

/* The share of their time wanting a CPU that threads had none. */
static inline double starved_share(int64_t cpu_ns, int64_t ready_ns)
{
	return share_of(ready_ns, cpu_ns + ready_ns);
}

static inline bool is_worth_a_note(int64_t ns, int64_t run_ns)
{
	return ns >= NOTICEABLE_NS && share_of(ns, run_ns) >= NOTE_SHARE;
}
