/* An index of a module's DWARF, made one compilation unit at a time. libdw's own
 * searches need .debug_aranges, which clang leaves out, and miss functions inside
 * namespaces. */
#pragma once

#include "cli/base/table.h"
#include "cli/replay/symbols/spans.h"
#include "cli/replay/symbols/split.h"

struct function {
	struct unit *unit;
	Dwarf_Die entry;
	/* Some address in its code. */
	uint64_t address;
	Dwarf_Die *tail_calls;
	size_t tail_call_count;
};

struct unit {
	/* With split DWARF, `tree` lies in another file; otherwise the two are one. */
	Dwarf_Die root, tree;
	/* What the ranges of a split unit count from. */
	uint64_t base;
	bool is_indexed, is_missing;
	/* Values are struct function. */
	struct spans functions;
	/* Dwarf_Die, by return address. */
	struct table call_sites;
	/* struct function, by the `addr` of its declaration; NULL if that has several bodies. */
	struct table definitions;
};

struct units {
	struct split_source source;
	struct found_file shared_file;
	Dwarf *dwarf;
	/* Values are struct unit. */
	struct spans spans;
	/* Why some or all of the DWARF cannot be read; NULL so far. */
	const char *trouble;
};

/* `module` must outlive the result. `debug_file` need not have any DWARF. */
struct units *units_open(const struct module *module, struct found_file debug_file);

/* NULL if no unit that can be read holds the address. */
struct unit *units_find(struct units *units, uint64_t address);

/* Whether the code of a function, block or inlined call holds the address. */
bool unit_entry_holds(const struct unit *unit, Dwarf_Die *entry, uint64_t address);

/* Sets `target` to what an attribute refers to. Returns false if there is nothing. */
bool unit_follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *target);

/* An attribute of the entry or of its declaration; NULL if neither has it. */
const char *unit_string(Dwarf_Die entry, unsigned name);

/* The entry that declares what `entry` defines or is an instance of. */
Dwarf_Die unit_declaration(Dwarf_Die entry);

/* Where a call returns to or, for a tail call, would; 0 if unknown. */
uint64_t unit_return_address(Dwarf_Die *call_site);
