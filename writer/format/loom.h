/* The names of looms. */
#pragma once

#include <stddef.h>

/* To the emulator, a host is a loom's name up to its first dot. */
static inline size_t loom_host_length(const char *loom)
{
	size_t length = 0;
	while (loom[length] && loom[length] != '.')
		length++;
	return length;
}
