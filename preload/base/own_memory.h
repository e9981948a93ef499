/* The tracer's lasting mappings. They must not use up the limit on locked memory
 * of a program that calls mlockall. Any thread may call these, and none waits. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Set for good before the program asks that its future mappings be locked. */
extern atomic_bool own_memory_avoids_locks __attribute__((visibility("hidden")));

/* As the system call, at any address; never locked. */
long own_memory_map(size_t size, int protection, int flags, int fd, uint64_t offset);
void own_memory_unmap(void *start, size_t size);

/* For a mapping that a fork did not copy. */
void own_memory_forget(const void *start);

/* Of all that is mapped now. */
size_t own_memory_size(void);

struct address_range {
	uintptr_t start, end;
};

/* Visits each mapping, and the library itself. */
void own_memory_visit(void (*visit)(struct address_range range, void *context), void *context);
