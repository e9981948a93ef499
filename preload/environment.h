/* The settings of a traced process, and what its descendants inherit of them.
 * Works before libc has an environment, and uses none of getenv and setenv,
 * which bash replaces. */
#pragma once

#include "writer/settings.h"

#include <limits.h>

/* Valid after environment_load(). */
extern struct settings settings __attribute__((visibility("hidden")));

/* Reads the settings once. Silent, and safe in any wrapper. */
void environment_load(void);

/* Says what was wrong with the settings. Signals must be blocked. */
void environment_complain(void);

/* NULL if the variable is unset or empty. */
const char *environment_get(const char *name);

/* The program's argv, as the kernel gave it. */
char **environment_arguments(void);

/* Absolute; the second is empty without OVNI_TMPDIR. */
const char *environment_trace_path(void);
const char *environment_temporary_path(void);

/* Makes our variables mean the same in a descendant that has changed directory,
 * and empties bad ones, so that one line is all that is said of them. */
void environment_export(bool has_failed);

/* Whether an ancestor has found that the trace directory is out of reach. */
bool environment_has_failed_before(void);

/* Words that environment_restore() needs for `given`; 0 if it is to stay as it is. */
size_t environment_restored_size(char *const *given);

/* `given` with our variables put back, built in `space`. */
char *const *environment_restore(char *const *given, char **space);
