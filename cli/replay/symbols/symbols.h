/* Names for the addresses of a traced image, from its recorded modules. */
#pragma once

#include "cli/replay/replay.h"

struct place {
	/* Demangled; NULL if unknown, or if the module changed since the run. */
	const char *symbol;
	/* NULL and 0 without debug information. */
	const char *source;
	int line;
	/* NULL if the address is in no recorded module. */
	const struct module *module;
	/* Always set, and the best of: "main (app.c:12)", "main+0x1c (app)",
	 * "app+0x119c", "0x7f…". For data: "queue+8". Not escaped. */
	const char *text;
	/* It lies in a library or header of the system or of the language. */
	bool is_system;
	/* The line into which this function was inlined; NULL if it was called. */
	const struct place *inlined_into;
};

/* Results are cached, and live as long as the process. None is NULL. Where calls
 * were inlined, a return address gives the innermost line that is the user's. */
const struct place *symbols_of_return_address(const struct image *image, uint64_t address);
const struct place *symbols_of_function(const struct image *image, uint64_t address);
const struct place *symbols_of_data(const struct image *image, uint64_t address);

/* The innermost line of all; a whole stack follows `inlined_into` from each. */
const struct place *symbols_of_frame(const struct image *image, uint64_t return_address);

/* The line that a user would call the call's own: the innermost frame outside
 * the system's libraries and headers if `stack` has one, else `site`. */
const struct place *symbols_of_call(const struct image *image, uint64_t site,
				    const struct stack *stack);
