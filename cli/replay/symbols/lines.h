/* Functions and source lines from a binary's DWARF, which is read on first use,
 * and then one compilation unit at a time. */
#pragma once

#include "cli/replay/symbols/binary.h"

enum { INLINE_DEPTH_LIMIT = 64 };

/* The strings live as long as the process, and each may be NULL. */
struct source_line {
	/* Still mangled. */
	const char *function;
	const char *source;
	int line;
};

/* Gives the line of `address`, then each line into which that one was inlined.
 * Returns their number: 0 without debug information. */
size_t lines_find(struct binary *binary, uint64_t address,
		  struct source_line found[INLINE_DEPTH_LIMIT]);
