/* The names of functions as people read them: with their scope, and without the
 * parameters and return types that would fill the line. Free the results. */
#pragma once

#include <elfutils/libdw.h>

/* From a symbol table. It serves variables too. */
char *symbol_readable_name(const char *symbol);

/* From DWARF; NULL if it has none. `symbol` is the one whose code it is, or NULL. */
char *function_readable_name(Dwarf_Die *function, const char *symbol);

/* What a symbol table would call it, where DWARF says so; else its plain name, or NULL. */
const char *function_linkage_name(Dwarf_Die *function);
