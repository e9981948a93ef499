/* Why a program cannot be traced. */
#pragma once

#include <stdbool.h>

enum obstacle {
	/* None that is known. */
	OBSTACLE_NONE,
	OBSTACLE_STATIC,
	OBSTACLE_SET_ID,
	/* The library is not in LD_PRELOAD. The file does not show this. */
	OBSTACLE_ENVIRONMENT,
	/* From here on, the program's loader would complain of the library, or refuse to go on. */
	OBSTACLE_32_BIT,
	OBSTACLE_ARCHITECTURE,
	OBSTACLE_MUSL,
	OBSTACLE_COUNT
};

enum { OBSTACLE_NAME_SIZE = 16 };

/* They are stored in traces. */
extern const char obstacle_names[OBSTACLE_COUNT][OBSTACLE_NAME_SIZE];

static inline bool obstacle_rejects_library(enum obstacle obstacle)
{
	return obstacle >= OBSTACLE_32_BIT;
}
