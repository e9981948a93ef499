/* What a file that is about to be run means for a preloaded library. Needs nothing of libc. */
#pragma once

#include "base/builder.h"
#include "base/obstacle.h"

enum { EXECUTABLE_PATH_SIZE = 1024 };

struct executable {
	/* False if an exec is sure to fail. */
	bool may_run;
	enum obstacle obstacle;
	/* The program itself or, for a script, its interpreter. */
	char path[EXECUTABLE_PATH_SIZE];
};

/* libc's, where PATH is not set. */
#define DEFAULT_SEARCH "/bin:/usr/bin"

/* `name` is relative to `directory`, or is that file itself if it is empty. Without a slash
 * it is looked for in `search`, a value of PATH, unless that is NULL. */
void executable_examine(struct executable *executable, int directory, const char *name,
			const char *search);

/* How much longer than the library's path a stand-in's can be. */
enum { STAND_IN_GROWTH = 48 };

/* Adds the item of LD_PRELOAD that stands for `library`, an absolute path, in a program that
 * rejects it. Returns false, and adds nothing, if there is none. */
bool executable_add_stand_in(struct builder *list, const char *library, enum obstacle obstacle);
