#include "cli/replay/symbols/lines.h"

#include "cli/base/memory.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* Keeps a damaged file from exhausting the stack. */
enum { NESTING_LIMIT = 64 };

struct unit {
	/* With split DWARF, `tree` lies in the .dwo file; otherwise the two are one. */
	Dwarf_Die root, tree;
	bool is_indexed;
	/* Values are Dwarf_Die. */
	struct spans functions;
};

/* libdw's own searches need .debug_aranges, which clang leaves out, and miss
 * functions inside namespaces. So units and functions are indexed here. */
struct lines {
	/* Values are struct unit. */
	struct spans units;
};

/* Adds a copy of `value` for all of the entry's code, if it has any. */
static void add_ranges(struct spans *spans, Dwarf_Die *entry, const void *value, size_t size)
{
	const void *copy = NULL;
	Dwarf_Addr base, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
		if (!start || start >= end)
			continue;
		if (!copy)
			copy = copy_bytes(value, size);
		spans_add(spans, (struct span){start, end, copy, 0});
	}
}

static struct lines *index_units(const struct binary *binary)
{
	struct lines *lines = allocate(sizeof *lines);
	Elf *elf = binary->debug_file ? binary->debug_file : binary->file;
	Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
	struct unit unit = {0};
	uint8_t type;
	for (Dwarf_CU *at = NULL;
	     dwarf && dwarf_get_units(dwarf, at, &at, NULL, &type, &unit.root, &unit.tree) == 0;) {
		if (type != DW_UT_skeleton || !unit.tree.addr)
			unit.tree = unit.root;
		add_ranges(&lines->units, &unit.root, &unit, sizeof unit);
	}
	spans_sort(&lines->units);
	return lines;
}

static void index_functions(struct spans *functions, Dwarf_Die *parent, int depth)
{
	Dwarf_Die entry;
	if (depth == NESTING_LIMIT || dwarf_child(parent, &entry) != 0)
		return;
	do {
		if (dwarf_tag(&entry) == DW_TAG_subprogram)
			add_ranges(functions, &entry, &entry, sizeof entry);
		index_functions(functions, &entry, depth + 1);
	} while (dwarf_siblingof(&entry, &entry) == 0);
}

/* Moves `scope` to its block or inlined call that holds the address. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
	if (dwarf_child(scope, scope) != 0)
		return false;
	while (dwarf_haspc(scope, address) != 1)
		if (dwarf_siblingof(scope, scope) != 0)
			return false;
	return true;
}

static const char *function_name(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
	return name ? name : dwarf_diename(function);
}

/* Where `inlined` was called. */
static struct source_line call_line(struct unit *unit, Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;
	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
	    dwarf_getsrcfiles(&unit->root, &files, NULL) != 0)
		return (struct source_line){0};
	return (struct source_line){NULL, dwarf_filesrc(files, file, NULL, NULL), (int)line};
}

size_t lines_find(struct binary *binary, uint64_t address,
		  struct source_line found[INLINE_DEPTH_LIMIT])
{
	if (!binary->lines)
		binary->lines = index_units(binary);
	const struct span *span = spans_find(&binary->lines->units, address);
	if (!span)
		return 0;
	struct unit *unit = (struct unit *)span->value;
	if (!unit->is_indexed) {
		index_functions(&unit->functions, &unit->tree, 0);
		spans_sort(&unit->functions);
		unit->is_indexed = true;
	}

	found[0] = (struct source_line){0};
	Dwarf_Line *row = dwarf_getsrc_die(&unit->root, address);
	if (row && dwarf_lineno(row, &found[0].line) == 0)
		found[0].source = dwarf_linesrc(row, NULL, NULL);
	span = spans_find(&unit->functions, address);
	if (!span)
		return 1;

	Dwarf_Die scope = *(const Dwarf_Die *)span->value, chain[INLINE_DEPTH_LIMIT] = {scope};
	size_t count = 1;
	while (count < INLINE_DEPTH_LIMIT && enter_scope(&scope, address))
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			chain[count++] = scope;
	for (size_t i = 0; i < count; i++) {
		if (i > 0)
			found[i] = call_line(unit, &chain[count - i]);
		found[i].function = function_name(&chain[count - 1 - i]);
	}
	return count;
}
