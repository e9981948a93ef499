/* A section of the report: one topic, from the pass to its text and JSON.
 *
 * To add one, define `const struct section NAME_section` in a file of its own and
 * add a row to sections.def; phases.c is a whole example. Any member may be NULL,
 * but a printed section has both of its printers. */
#pragma once

#include "cli/analysis/sheet.h"
#include "cli/analysis/words.h"

/* What a call may be of interest for. */
enum call_topic {
	ANY_CALL = 1,
	/* These four never hold of a call that encloses the program's own code. */
	CALL_ON_FILE = 2,
	LOCK_WAIT = 4,
	LOCK_RELEASE = 8,
	UNFINISHED_CALL = 16,
	OPENMP_CALL = 32,
	CALL_OF_RANK = 64,
	INJECTED_CALL = 128,
	/* It failed, or has DATA. */
	TELLING_CALL = 256,
	CALL_UNDER_HEAP = 512,
	TOPICS_LIMIT = 1024,
};

typedef void call_adder(struct analysis *analysis, void *state, const struct call *call,
			enum activity activity);

#define AFTER(name) (1U << SECTION_##name)

struct section {
	/* Its state starts as this many zero bytes, and is the context of its hooks. */
	size_t state_size;
	void (*begin)(struct analysis *analysis, void *state);
	/* It gets each call of one of its `topics`; but see counting.h for quick transfers. */
	unsigned topics;
	call_adder *add_call;
	/* With `obeys_filter`, add_call gets the selected calls, and add_left_out the rest. */
	bool obeys_filter;
	call_adder *add_left_out;
	/* It does not run under a filter that cuts processes apart. */
	bool needs_whole_processes;
	void (*begin_enclosing_call)(void *state, const struct call *call);
	/* Threads begin or cease to work, at this time into the runs; not in order. */
	void (*change_working)(void *state, int64_t time_ns, int thread_count);
	/* They run once the analysis has added the call or thread to its totals. */
	struct replay_hooks hooks;
	/* After the pass, and after the sections whose totals or findings it uses:
	 * completes its own totals, and adds findings. */
	unsigned after;
	void (*finish)(struct analysis *analysis, void *state);
	/* The text is left out where there is nothing to say; JSON keys never are. */
	void (*print)(struct sheet *sheet, void *state);
	void (*print_json)(struct sheet *sheet, void *state);
	/* Frees what the state refers to. */
	void (*release)(struct analysis *analysis, void *state);
};

enum section_id {
#define SECTION(name) SECTION_##name,
#include "cli/analysis/sections.def"
#undef SECTION
	SECTION_COUNT
};

#define SECTION(name) extern const struct section name##_section;
#include "cli/analysis/sections.def"
#undef SECTION

extern const struct section *const sections[SECTION_COUNT];

/* Takes the kind, urgency, cost, place, thread and exhibit from `facts`. */
struct finding *finding_add(struct analysis *analysis, struct finding facts, const char *format,
			    ...) PRINTF_LIKE(3);
void finding_detail(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
