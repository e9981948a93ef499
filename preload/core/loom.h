/* Which loom of the trace an image joins. For guarded sections. */
#pragma once

#include "preload/base/origin.h"

#include <limits.h>

enum { PROCESS_NAME_SIZE = 32 };

/* Returns `name`, filled with that of a process's directory. */
const char *loom_name_process(char name[static PROCESS_NAME_SIZE], int64_t pid);

/* Both open a loom, making it if need be, or return a negative errno. They give its name,
 * that of its directory, and its origin, which is all zeros while it has none. */
int loom_open_for_host(int trace, char loom[static LOOM_NAME_SIZE], char name[static NAME_MAX],
		       struct origin *origin);
int loom_open_for_user(int parent, unsigned user, char loom[static LOOM_NAME_SIZE],
		       char name[static NAME_MAX]);
