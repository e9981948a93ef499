#include "cli/replay/symbols/split.h"

#include "cli/base/memory.h"

#include <dwarf.h>

struct wanted_unit {
	struct split_source *source;
	Dwarf_Die *skeleton, *tree;
	uint64_t id;
};

static const char *string_of(Dwarf_Die *entry, unsigned name)
{
	return dwarf_formstring(dwarf_attr(entry, name, &(Dwarf_Attribute){0}));
}

bool split_may_be_used(Elf *elf)
{
	return section_find(elf, ".debug_addr");
}

const char *split_name(Dwarf_Die *root)
{
	const char *name = string_of(root, DW_AT_dwo_name);
	return name ? name : string_of(root, DW_AT_GNU_dwo_name);
}

/* 0 if the attribute is absent. */
static uint64_t offset_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Word offset = 0;
	dwarf_formudata(dwarf_attr(entry, name, &(Dwarf_Attribute){0}), &offset);
	return offset;
}

static struct text slice(struct text whole, uint64_t offset, uint64_t size_limit)
{
	if (offset >= whole.size)
		return (struct text){0};
	size_t rest = whole.size - offset;
	return (struct text){whole.bytes + offset, size_limit < rest ? size_limit : rest};
}

/* Its addresses, and before DWARF 5 its ranges, have stayed with the skeleton. */
static bool open_unit(const struct wanted_unit *wanted, struct debug_sections sections)
{
	const struct text *main = wanted->source->sections.of;
	uint64_t addresses = offset_of(wanted->skeleton, DW_AT_addr_base) +
			     offset_of(wanted->skeleton, DW_AT_GNU_addr_base);
	uint64_t ranges = offset_of(wanted->skeleton, DW_AT_GNU_ranges_base);
	sections.of[DEBUG_ADDR] = slice(main[DEBUG_ADDR], addresses, UINT64_MAX);
	sections.of[DEBUG_RANGES] = slice(main[DEBUG_RANGES], ranges, UINT64_MAX);
	Dwarf *dwarf = debug_sections_open(&sections);
	for (Dwarf_CU *unit = NULL;
	     dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, wanted->tree, NULL) == 0;) {
		uint64_t id = 0;
		dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
		if (id == wanted->id && wanted->tree->addr)
			return true;
	}
	dwarf_end(dwarf);
	return false;
}

/* The index is all 32-bit words. Gives 0 beyond its end. */
static uint32_t word_at(struct text index, uint64_t position)
{
	uint32_t word = 0;
	if (position < index.size / sizeof word)
		memcpy(&word, index.bytes + position * sizeof word, sizeof word);
	return word;
}

/* -1 for a section that names do not need. */
static int section_of_column(uint32_t version, uint32_t column)
{
	switch (column) {
	case DW_SECT_INFO:
		return DEBUG_INFO;
	case DW_SECT_ABBREV:
		return DEBUG_ABBREV;
	case DW_SECT_LINE:
		return DEBUG_LINE;
	case DW_SECT_STR_OFFSETS:
		return DEBUG_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return version == 5 ? DEBUG_RNGLISTS : -1;
	default:
		return -1;
	}
}

/* Cuts the sections of a package down to one unit's parts, as in section 7.3.5 of DWARF 5:
 * a header, a hash table of ids, their rows, the columns, and tables of offsets and sizes. */
static bool cut_out_unit(struct debug_sections *sections, struct text index, uint64_t id)
{
	enum { VERSION, COLUMN_COUNT, ROW_COUNT, SLOT_COUNT, IDS };
	uint64_t column_count = word_at(index, COLUMN_COUNT),
		 slot_count = word_at(index, SLOT_COUNT);
	if (column_count > index.size || slot_count > index.size)
		return false;
	uint64_t rows = IDS + 2 * slot_count, columns = rows + slot_count, row = 0;
	for (uint64_t probe = 0; probe < slot_count && !row; probe++) {
		uint64_t slot = (id + probe * (id >> 32 | 1)) & (slot_count - 1);
		if (word_at(index, IDS + 2 * slot) == (uint32_t)id &&
		    word_at(index, IDS + 2 * slot + 1) == id >> 32)
			row = word_at(index, rows + slot);
	}
	uint64_t offsets = columns + row * column_count;
	uint64_t sizes = offsets + word_at(index, ROW_COUNT) * column_count;
	for (uint64_t i = 0; row && i < column_count; i++) {
		int section =
			section_of_column(word_at(index, VERSION), word_at(index, columns + i));
		if (section >= 0)
			sections->of[section] =
				slice(sections->of[section], word_at(index, offsets + i),
				      word_at(index, sizes + i));
	}
	return row;
}

static bool open_in_package(const struct wanted_unit *wanted)
{
	struct debug_sections sections = wanted->source->package_sections;
	return cut_out_unit(&sections, wanted->source->package_index, wanted->id) &&
	       open_unit(wanted, sections);
}

static bool is_package(const struct found_file *file, const void *context)
{
	struct split_source *source = ((const struct wanted_unit *)context)->source;
	const char *trouble = debug_sections_read(&source->package_sections, file->elf, ".dwo");
	source->package_index = section_read(file->elf, ".debug_cu_index", &trouble);
	return !trouble && source->package_index.size;
}

static bool holds_unit(const struct found_file *file, const void *wanted)
{
	struct debug_sections sections;
	return !debug_sections_read(&sections, file->elf, ".dwo") && open_unit(wanted, sections);
}

struct found_file split_open(struct split_source *source, Dwarf_Die *skeleton, Dwarf_Die *tree)
{
	struct wanted_unit wanted = {source, skeleton, tree, 0};
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &wanted.id, NULL, NULL);
	if (!source->has_sought_package)
		source->package =
			search_package(source->module, &source->debug_file, is_package, &wanted);
	source->has_sought_package = true;
	if (source->package.elf && open_in_package(&wanted))
		return source->package;
	return search_split_unit(source->module, wanted.id, string_of(skeleton, DW_AT_comp_dir),
				 split_name(skeleton), holds_unit, &wanted);
}
