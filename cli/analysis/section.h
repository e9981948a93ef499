/* A section of the report: one topic, from the pass to its text and JSON.
 *
 * To add one, define `const struct section NAME_section` in a file of its own and
 * add a row to sections.def; phases.c is a whole example. Any member may be NULL. */
#pragma once

#include "cli/analysis/sheet.h"
#include "cli/analysis/words.h"

struct section {
	/* Its state starts as this many zero bytes, and is the context of its hooks. */
	size_t state_size;
	void (*begin)(struct analysis *analysis, void *state);
	/* They run once the analysis has added the call or thread to its totals. */
	struct replay_hooks hooks;
	/* After the pass: completes the totals, and adds findings. */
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

/* Takes the kind, urgency, cost, place and thread from `facts`. */
struct finding *finding_add(struct analysis *analysis, struct finding facts, const char *format,
			    ...) PRINTF_LIKE(3);
void finding_detail(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
