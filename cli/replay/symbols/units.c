#include "cli/replay/symbols/units.h"

#include "cli/base/memory.h"

#include <dwarf.h>

/* These keep a damaged file from exhausting the stack, or from leading round in a circle. */
enum { NESTING_LIMIT = 64, REFERENCE_LIMIT = 16 };

struct range {
	/* Starts zeroed. */
	ptrdiff_t next;
	Dwarf_Addr base, start, end;
};

static bool next_range(Dwarf_Die *entry, uint64_t unit_base, struct range *range)
{
	range->next = dwarf_ranges(entry, range->next, &range->base, &range->start, &range->end);
	/* libdw does not know the skeleton, and so takes its base address for 0. */
	if (unit_base && !range->base && dwarf_hasattr(entry, DW_AT_ranges)) {
		range->start += unit_base;
		range->end += unit_base;
	}
	return range->next > 0;
}

bool unit_entry_holds(const struct unit *unit, Dwarf_Die *entry, uint64_t address)
{
	for (struct range range = {0}; next_range(entry, unit->base, &range);)
		if (address >= range.start && address < range.end)
			return true;
	return false;
}

bool unit_follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *target)
{
	Dwarf_Attribute reference;
	if (!dwarf_attr(entry, name, &reference))
		return false;
	/* libdw 0.188 looks for DWARF 5's kind in the wrong file. GNU's has the same bytes. */
	if (reference.form == DW_FORM_ref_sup4)
		reference.form = DW_FORM_GNU_ref_alt;
	return dwarf_formref_die(&reference, target);
}

static bool step_to_origin(Dwarf_Die *entry)
{
	Dwarf_Die origin;
	bool has_origin = unit_follow(entry, DW_AT_abstract_origin, &origin) ||
			  unit_follow(entry, DW_AT_specification, &origin);
	if (has_origin)
		*entry = origin;
	return has_origin;
}

Dwarf_Die unit_declaration(Dwarf_Die entry)
{
	for (int i = 0; i < REFERENCE_LIMIT && step_to_origin(&entry); i++)
		continue;
	return entry;
}

const char *unit_string(Dwarf_Die entry, unsigned name)
{
	for (int i = 0;
	     i < REFERENCE_LIMIT && !dwarf_hasattr(&entry, name) && step_to_origin(&entry); i++)
		continue;
	return dwarf_formstring(dwarf_attr(&entry, name, &(Dwarf_Attribute){0}));
}

uint64_t unit_return_address(Dwarf_Die *call_site)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr address;
	if (dwarf_formaddr(dwarf_attr(call_site, DW_AT_call_return_pc, &attribute), &address) ==
		    0 ||
	    dwarf_lowpc(call_site, &address) == 0)
		return address;
	/* clang gives the start of a jump. */
	if (dwarf_formaddr(dwarf_attr(call_site, DW_AT_call_pc, &attribute), &address) == 0)
		return address + 1;
	return 0;
}

/* NULL if it has no code. */
static struct function *add_function(struct unit *unit, Dwarf_Die *entry)
{
	struct function *function = NULL;
	for (struct range range = {0}; next_range(entry, unit->base, &range);) {
		if (!span_is_live(range.start, range.end))
			continue;
		if (!function)
			function =
				copy_bytes(&(struct function){unit, *entry, .address = range.start},
					   sizeof *function);
		spans_add(&unit->functions, (struct span){range.start, range.end, function, 0});
	}
	if (function) {
		size_t count = unit->definitions.count;
		void **slot =
			table_slot(&unit->definitions, (uintptr_t)unit_declaration(*entry).addr);
		*slot = unit->definitions.count > count ? function : NULL;
	}
	return function;
}

static void add_call_site(struct function *function, Dwarf_Die *entry)
{
	if (dwarf_hasattr(entry, DW_AT_call_tail_call) || dwarf_hasattr(entry, DW_AT_GNU_tail_call))
		ARRAY_APPEND(function->tail_calls, function->tail_call_count, *entry);
	else
		*(Dwarf_Die *)table_object(&function->unit->call_sites, unit_return_address(entry),
					   sizeof *entry) = *entry;
}

/* `function` is the one whose code `parent` is part of, or NULL. */
static void index_children(struct unit *unit, struct function *function, Dwarf_Die *parent,
			   int depth)
{
	Dwarf_Die entry;
	if (depth == NESTING_LIMIT || dwarf_child(parent, &entry) != 0)
		return;
	do {
		int tag = dwarf_tag(&entry);
		if (tag == DW_TAG_subprogram)
			index_children(unit, add_function(unit, &entry), &entry, depth + 1);
		else if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site)
			index_children(unit, function, &entry, depth + 1);
		else if (function)
			add_call_site(function, &entry);
	} while (dwarf_siblingof(&entry, &entry) == 0);
}

static void index_unit(struct units *units, struct unit *unit)
{
	unit->is_indexed = true;
	const char *name = split_name(&unit->root);
	if (name && !split_open(&units->source, &unit->root, &unit->tree).elf) {
		/* The skeleton has lines, but does not say whose they are. */
		unit->is_missing = true;
		if (!units->trouble)
			units->trouble = format_string("%s is missing or has changed", name);
		return;
	}
	if (name)
		dwarf_lowpc(&unit->root, &unit->base);
	index_children(unit, NULL, &unit->tree, 0);
	spans_sort(&unit->functions);
}

static void list_units(struct units *units)
{
	Dwarf_Die root;
	int result = 0;
	for (Dwarf_CU *at = NULL;
	     (result = dwarf_get_units(units->dwarf, at, &at, NULL, NULL, &root, NULL)) == 0;) {
		struct unit *unit = NULL;
		for (struct range range = {0}; root.addr && next_range(&root, 0, &range);) {
			if (!span_is_live(range.start, range.end))
				continue;
			if (!unit)
				unit = copy_bytes(&(struct unit){root, .tree = root}, sizeof *unit);
			spans_add(&units->spans, (struct span){range.start, range.end, unit, 0});
		}
	}
	spans_sort(&units->spans);
	if (result < 0)
		units->trouble = dwarf_errmsg(-1);
}

static Dwarf *open_dwarf(struct debug_sections *sections, Elf *elf, const char **trouble)
{
	*trouble = debug_sections_read(sections, elf, "");
	Dwarf *dwarf = *trouble ? NULL : debug_sections_open(sections);
	if (!dwarf && !*trouble)
		*trouble = dwarf_errmsg(-1);
	return dwarf;
}

/* Returns NULL, or why names would be missing. */
static const char *add_shared_file(struct units *units)
{
	const char *link, *trouble = NULL;
	units->shared_file =
		search_shared_file(units->source.module, &units->source.debug_file, &link);
	if (!units->shared_file.elf)
		return link ? format_string("%s is missing or has changed", link) : NULL;
	struct debug_sections sections;
	trouble = debug_sections_read(&sections, units->shared_file.elf, "");
	/* dwz may share strings alone, and libdw refuses a file without entries. */
	if (!sections.of[DEBUG_INFO].size)
		sections.of[DEBUG_INFO] = (struct text){"", 1};
	if (!trouble)
		dwarf_setalt(units->dwarf, debug_sections_open(&sections));
	return trouble;
}

struct units *units_open(const struct module *module, struct found_file debug_file)
{
	struct units *units = allocate(sizeof *units);
	units->source = (struct split_source){module, .debug_file = debug_file};
	if (sections_have_dwarf(debug_file.elf))
		units->dwarf = open_dwarf(&units->source.sections, debug_file.elf, &units->trouble);
	if (units->dwarf)
		units->trouble = add_shared_file(units);
	if (units->dwarf && !units->trouble)
		list_units(units);
	return units;
}

struct unit *units_find(struct units *units, uint64_t address)
{
	const struct span *span = spans_find(&units->spans, address);
	struct unit *unit = span ? (struct unit *)span->value : NULL;
	if (unit && !unit->is_indexed)
		index_unit(units, unit);
	return unit && !unit->is_missing ? unit : NULL;
}
