/* What a traced process's descendants inherit of our variables. Uses none of
 * getenv and setenv, which bash replaces. For use after environment_load(). */
#pragma once

#include "base/executable.h"
#include "preload/base/environment.h"

#include <alloca.h>
#include <stdbool.h>
#include <stddef.h>

/* Makes our variables mean the same in a descendant that has changed directory,
 * and empties bad ones, so that one line is all that is said of them. */
void inheritance_export(bool has_failed);

/* Whether an ancestor has found that the trace directory is out of reach, or has
 * left a seccomp filter that forbids tracing. */
bool inheritance_has_failed_before(void);

/* Words that inheritance_restore() needs for `given`; 0 if it is to stay as it is. */
size_t inheritance_restored_size(char *const *given);

/* `given` with our variables put back, built in `space`. */
char *const *inheritance_restore(char *const *given, char **space);

/* Whether the LD_PRELOAD in `given` names us. */
bool inheritance_has_library(char *const *given);

/* Bytes that inheritance_adapt() needs; 0 if `given` is to stay as it is. */
size_t inheritance_adapted_size(char *const *given, enum obstacle obstacle);

/* `given` for a program whose loader rejects the library, built in `space`: our item
 * of LD_PRELOAD gives way to a stand-in, or to nothing. */
char *const *inheritance_adapt(char *const *given, enum obstacle obstacle, char **space);

/* What to give an exec in place of `given`; it may lie on the caller's stack. */
#define ENVIRONMENT_TO_PASS(given) \
	({ \
		environment_load(); \
		size_t word_count = inheritance_restored_size(given); \
		word_count ? inheritance_restore(given, alloca(word_count * sizeof(char *))) \
			   : (given); \
	})
