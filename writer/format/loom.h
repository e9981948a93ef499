/* The names of looms, and of the file that their processes share. */
#pragma once

#include <stddef.h>

#define ORIGIN_NAME "origin"

/* To the emulator, a host is a loom's name up to its first dot. */
static inline size_t loom_host_length(const char *loom)
{
	size_t length = 0;
	while (loom[length] && loom[length] != '.')
		length++;
	return length;
}
