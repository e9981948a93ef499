/* The library's own entries of the environment. environment.c makes them, and
 * inheritance.c hands them on. */
#pragma once

#include "writer/settings.h"

#include <limits.h>
#include <stdatomic.h>

#define TRACE "OVNI_TRACEDIR"
#define TEMPORARY "OVNI_TMPDIR"
#define PRELOAD "LD_PRELOAD"

enum { ENTRY_LIMIT = PATH_MAX + 32, OWN_LIMIT = SETTING_COUNT + 3 };

struct entries {
	/* Whole NAME=value entries, or NULL. They are copies, since a program may write
	 * its title over the originals; and writable, since bash edits them in place. */
	char *trace, *temporary, *preload, *settings[SETTING_COUNT];
	bool is_bad[SETTING_COUNT];
	/* From then on, a null `environ` is the program's doing. */
	atomic_bool are_exported;
};

extern struct entries own_entries;

/* `name` may go on with "=value". */
char *const *entries_find(char *const *entries, const char *name);

/* A new entry whose value is `path`, made absolute. */
char *entries_make_path(const char *name, const char *path);
