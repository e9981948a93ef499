/* A function that ends in a call may jump instead, and then leaves no frame. As gdb
 * does, we follow the call sites in DWARF from the function that was called. */
#include "cli/base/memory.h"
#include "cli/replay/symbols/function_names.h"
#include "cli/replay/symbols/lines.h"

#include <dwarf.h>

struct walk {
	struct description *description;
	struct units *units;
	struct symbol_table *symbols;
	struct tail_chain chain;
	/* The function of each jump. */
	const struct function *path[TAIL_DEPTH_LIMIT];
	bool is_cut;
};

struct target {
	/* NULL for a call through a pointer. */
	const char *name;
	/* NULL without DWARF for it. */
	const struct function *function;
};

static const struct function *function_at(struct units *units, uint64_t address)
{
	const struct unit *unit = units_find(units, address);
	const struct span *span = unit ? spans_find(&unit->functions, address) : NULL;
	return span ? span->value : NULL;
}

/* An address in the code of the function that `origin` describes or declares, or 0. */
static uint64_t find_code(const struct walk *walk, const struct unit *unit, Dwarf_Die *origin)
{
	Dwarf_Addr start;
	if (dwarf_lowpc(origin, &start) == 0)
		return start;
	const struct function *function =
		table_get(&unit->definitions, (uintptr_t)unit_declaration(*origin).addr);
	if (function)
		return function->address;
	const char *name = function_linkage_name(origin);
	return name ? symbol_table_find(walk->symbols, name) : 0;
}

static struct target target_of(const struct walk *walk, const struct unit *unit, Dwarf_Die *site)
{
	Dwarf_Die origin;
	if (!unit_follow(site, DW_AT_call_origin, &origin) &&
	    !unit_follow(site, DW_AT_abstract_origin, &origin))
		return (struct target){0};
	uint64_t address = find_code(walk, unit, &origin);
	const struct span *symbol = spans_find(&walk->symbols->functions, address);
	return (struct target){symbol ? symbol->value : function_linkage_name(&origin),
			       function_at(walk->units, address)};
}

static bool is_on_path(const struct walk *walk, const struct function *function)
{
	for (size_t i = 0; i < walk->chain.jump_count; i++)
		if (walk->path[i] == function)
			return true;
	return false;
}

static void follow(struct walk *walk, const struct function *function)
{
	struct description *description = walk->description;
	struct tail_chain *chain = &walk->chain;
	size_t depth = chain->jump_count;
	walk->is_cut |= depth == TAIL_DEPTH_LIMIT && function->tail_call_count;
	for (size_t i = 0; i < function->tail_call_count && !walk->is_cut; i++) {
		struct target target = target_of(walk, function->unit, &function->tail_calls[i]);
		walk->path[depth] = function;
		chain->jumps[depth] = unit_return_address(&function->tail_calls[i]);
		chain->jump_count = depth + 1;
		if (!chain->jumps[depth] || is_on_path(walk, target.function))
			continue;
		chain->target = target.name;
		/* Code without DWARF may go on anywhere. */
		chain->leaves_module = !target.function;
		walk->is_cut = description->chain_count == TAIL_CHAIN_LIMIT;
		ARRAY_APPEND(description->chains, description->chain_count, *chain);
		if (target.function)
			follow(walk, target.function);
	}
}

void tail_calls_describe(struct description *description, struct units *units,
			 struct symbol_table *symbols, uint64_t return_address)
{
	struct walk walk = {description, units, .symbols = symbols};
	const struct unit *unit = units_find(units, return_address - 1);
	Dwarf_Die *site = unit ? table_get(&unit->call_sites, return_address) : NULL;
	const struct function *called = site ? target_of(&walk, unit, site).function : NULL;
	if (called)
		follow(&walk, called);
	/* One of some of the ways could pass for the only one. */
	if (walk.is_cut)
		description->chain_count = 0;
}
