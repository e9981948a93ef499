/* Keeps the names of a program in its trace, so that they outlast a rebuild.
 *
 * Naming the addresses would mean reading the whole trace, and takes longer than a short
 * command does. So the trace gets the files instead, at a cost that does not depend on
 * its length. The library asks for each by a link: see writer/format/names_file.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Keeps what has been asked for. `spare_ns` is the time that copying may take: a file that
 * would take longer waits for a later call or, in the last, is linked if it can be.
 * Returns false if a file could not be written, of which only the last call warns. */
bool keep_names(const char *directory, int64_t spare_ns, bool is_last);
