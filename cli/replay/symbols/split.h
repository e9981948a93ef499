/* Split DWARF: the unit in a .dwo file or .dwp package that a skeleton stands for.
 * libdw reads no package before 0.191, and looks for a .dwo in few places. */
#pragma once

#include "cli/replay/symbols/search.h"

/* What the skeletons of one module share. */
struct split_source {
	const struct module *module;
	struct found_file debug_file;
	struct debug_sections sections;
	/* The rest starts zeroed. */
	bool has_sought_package;
	struct found_file package;
	struct debug_sections package_sections;
	struct text package_index;
};

/* A quick test, which most files without skeletons fail. */
bool split_may_be_used(Elf *elf);

/* NULL unless the unit is a skeleton. */
const char *split_name(Dwarf_Die *root);

/* Sets `tree`, and returns the file in which it lies; that has no `elf` if none has it. */
struct found_file split_open(struct split_source *source, Dwarf_Die *skeleton, Dwarf_Die *tree);
