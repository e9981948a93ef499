/* The selection that dump, top and export share. A zeroed struct selects all.
 * Put FILTER_OPTIONS among a command's options and FILTER_HELP in its help, and
 * give each option that it does not know to filter_option(). */
#pragma once

#include "calls/list.h"
#include "cli/base/options.h"
#include "cli/replay/replay.h"

enum {
	FILTER_PID = 0x1000,
	FILTER_TID,
	FILTER_CALLS,
	FILTER_FROM,
	FILTER_TO,
	FILTER_MIN_DURATION,
	FILTER_FAILED,
};

// clang-format off
#define FILTER_OPTIONS \
	{"pid", required_argument, NULL, FILTER_PID}, \
	{"tid", required_argument, NULL, FILTER_TID}, \
	{"calls", required_argument, NULL, FILTER_CALLS}, \
	{"from", required_argument, NULL, FILTER_FROM}, \
	{"to", required_argument, NULL, FILTER_TO}, \
	{"min-duration", required_argument, NULL, FILTER_MIN_DURATION}, \
	{"failed", no_argument, NULL, FILTER_FAILED}
// clang-format on

#define FILTER_HELP \
	"      --pid LIST        only these processes, by pid or program name\n" \
	"      --tid LIST        only these threads, by tid or name\n" \
	"      --calls LIST      only these calls, groups or marks: io,open,-read\n" \
	"      --from TIME       only from this time since the trace began: 1.5s\n" \
	"      --to TIME         only up to this time\n" \
	"      --min-duration D  only calls that lasted at least D: 1ms\n" \
	"      --failed          only calls that failed\n"

/* Ids, and shell patterns for names. */
struct filter_list {
	int *ids;
	char **patterns;
	size_t id_count, pattern_count;
};

struct filter {
	/* False while it selects all. */
	bool is_active;
	/* Some option selects among calls: --calls, --min-duration or --failed. */
	bool selects_calls;
	bool failed_only, has_from, has_to;
	/* `from_ns` and `to_ns` count from `origin_ns`, which filter_start() sets. */
	int64_t origin_ns, from_ns, to_ns, min_duration_ns;
	struct filter_list processes, threads;
	/* The words of --calls, and what they mean for each name_index met so far. */
	const char **call_lists;
	struct call_word *call_words;
	unsigned char *verdicts;
	size_t call_list_count, call_word_count, verdict_count;
	/* By thread index. */
	struct thread_verdict *thread_verdicts;
	size_t thread_verdict_count;
};

/* Returns false if the option is not one of FILTER_OPTIONS. */
bool filter_option(struct filter *filter, int option, const char *argument);

/* Call once the trace is open. Prints the cause and returns a negative errno if
 * --calls names something that is no call, group or mark of this trace. */
int filter_start(struct filter *filter, const struct trace *trace);
void filter_free(struct filter *filter);

/* By --pid and --tid. A stream has ids only, so names never select one. */
bool filter_thread(const struct filter *filter, const struct thread *thread);
bool filter_stream(const struct filter *filter, const struct stream *stream);
/* Whether the span, in corrected clocks, overlaps --from … --to. */
bool filter_span(const struct filter *filter, int64_t start_ns, int64_t end_ns);
/* By --calls alone, so also for a call that has only begun. */
bool filter_call_name(struct filter *filter, const struct call *call);
/* By every option, for a call that has ended. */
bool filter_call(struct filter *filter, const struct call *call);
