/* Rings in /dev/shm whose process was killed, and whose trace was then deleted. Nothing
 * else would ever free that memory. Needs nothing of libc. */
#pragma once

#include "writer/format/rings_file.h"

#define SHARED_MEMORY_PATH "/dev/shm"

/* Describes the open `directory`, whose path is `process_path` below `trace_path`. */
void orphans_describe_owner(struct rings_owner *owner, int directory, const char *trace_path,
			    const char *process_path);

/* Removes those of the caller's user. */
void orphans_remove(void);
