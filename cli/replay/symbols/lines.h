/* Source lines and tail calls from a module's DWARF. */
#pragma once

#include "cli/replay/symbols/description.h"
#include "cli/replay/symbols/symbol_table.h"
#include "cli/replay/symbols/units.h"

/* Adds the lines of `address` to a description that has its symbol. */
void lines_describe(struct description *description, struct units *units, uint64_t address);

/* tail_calls.c: adds the chains that the call before `return_address` may have started. */
void tail_calls_describe(struct description *description, struct units *units,
			 struct symbol_table *symbols, uint64_t return_address);
