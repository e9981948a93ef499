/* Paths, and comparing those that users type with those in a trace. */
#pragma once

#include <stdbool.h>

/* "directory/name", or just `directory` if `name` is empty. Free it. */
char *path_join(const char *directory, const char *name);

/* Absolute, with the symbolic links resolved that exist now. The rest, which
 * may be gone or be a glob, stays as it is. Free the result. */
char *path_resolve(const char *path);

/* By the text alone; a directory is under itself. */
bool path_is_under(const char *path, const char *directory);

/* As a shell pattern, or letter for letter: a name may have brackets in it. */
bool name_matches(const char *pattern, const char *name);

struct path_glob {
	char *pattern;
	/* NULL unless it starts at the root or the working directory. */
	char *resolved;
};

struct path_glob path_glob_make(const char *text);
bool path_glob_matches(const struct path_glob *glob, const char *name);

/* The first word of a command. Free it. */
char *command_program(const char *command);
