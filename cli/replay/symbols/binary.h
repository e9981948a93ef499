/* The ELF file of a recorded module, and its separate debug file. Only local
 * files are read. Addresses are those of the file, without the load bias. */
#pragma once

#include "cli/replay/replay.h"
#include "cli/replay/symbols/spans.h"

#include <libelf.h>

struct binary {
	/* Each is NULL if it is missing or is not the build that ran. */
	Elf *file, *debug_file;
	/* Values are the symbols' names, still mangled. */
	struct spans functions, objects;
	/* Belongs to cli/replay/symbols/lines.c. */
	struct lines *lines;
};

/* Modules with one path and build id share a binary, which lives as long as the
 * process. The first call warns if the file is gone or has changed. */
struct binary *binary_of(const struct module *module);
