#include "cli/replay/symbols/lines.h"

#include "cli/base/memory.h"
#include "cli/replay/symbols/function_names.h"

#include <dwarf.h>

/* Moves `scope` to its block or inlined call that holds the address. */
static bool enter_scope(const struct unit *unit, Dwarf_Die *scope, uint64_t address)
{
	if (dwarf_child(scope, scope) != 0)
		return false;
	while (!unit_entry_holds(unit, scope, address))
		if (dwarf_siblingof(scope, scope) != 0)
			return false;
	return true;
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

static struct source_line own_line(struct unit *unit, uint64_t address)
{
	struct source_line found = {0};
	Dwarf_Line *row = dwarf_getsrc_die(&unit->root, address);
	if (row && dwarf_lineno(row, &found.line) == 0)
		found.source = dwarf_linesrc(row, NULL, NULL);
	return found;
}

/* Finding a scope walks much of a unit, and most functions have many addresses. */
static const char *inlined_name(Dwarf_Die *inlined)
{
	static struct table names;
	Dwarf_Die origin = *inlined;
	unit_follow(inlined, DW_AT_abstract_origin, &origin);
	void **slot = table_slot(&names, (uintptr_t)origin.addr);
	if (!*slot)
		*slot = function_readable_name(&origin, NULL);
	return *slot;
}

void lines_describe(struct description *description, struct units *units, uint64_t address)
{
	struct unit *unit = units_find(units, address);
	if (!unit)
		return;
	struct source_line line = own_line(unit, address);
	const struct span *span = spans_find(&unit->functions, address);
	if (!span) {
		/* Assembly has lines and no functions. */
		line.function =
			description->symbol ? symbol_readable_name(description->symbol) : NULL;
		ARRAY_APPEND(description->lines, description->line_count, line);
		return;
	}

	Dwarf_Die scope = ((const struct function *)span->value)->entry;
	Dwarf_Die chain[INLINE_DEPTH_LIMIT] = {scope};
	size_t count = 1;
	while (count < INLINE_DEPTH_LIMIT && enter_scope(unit, &scope, address))
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			chain[count++] = scope;
	while (count-- > 0) {
		line.function = count ? inlined_name(&chain[count])
				      : function_readable_name(chain, description->symbol);
		ARRAY_APPEND(description->lines, description->line_count, line);
		line = call_line(unit, &chain[count]);
	}
}
