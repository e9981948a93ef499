/* One pass over the bytes of a stream.obs, up to the first that breaks a rule. */
#pragma once

#include "cli/trace/loss.h"
#include "cli/validity/thread.h"

/* The caller sets the members up to `stop_ns`, and zeroes the rest. */
struct scan {
	struct thread_rules thread;
	int64_t clock_offset_ns;
	/* It may hold ovnitrace's records. */
	bool has_records;
	/* Repair leaves events between OU[ and OU] for ovnisort to judge. */
	bool skips_unordered;
	/* If not 0, the scan ends without a fault before the first event this late. */
	int64_t stop_ns;

	/* So many bytes keep the rules. If more follow, thread.fault says why. */
	uint64_t valid_size;
	uint64_t event_count;
	/* Corrected clocks of the first event and the latest one. */
	int64_t first_ns, last_ns;
	/* Of the OU[ that is open, or 0. */
	uint64_t unordered_offset;
	/* The thread's latest life has a RECORD_END. */
	bool has_ending;
	struct loss loss;
};

/* Reads the first `size` bytes of `fd`. Returns 0 or a negative errno. */
int scan_file(struct scan *scan, int fd, uint64_t size);

/* Puts "MCV: " before the fault's text. */
void fault_name_event(struct fault *fault, uint32_t mcv);
