/* Memory from libc itself, unseen by the program's allocator. */
#pragma once

#include <stddef.h>

/* Once, before the other two. */
void mpi_memory_start(void);

/* Zeroed; NULL if there is none. Keeps errno. */
void *mpi_allocate(size_t size);
void mpi_free(void *memory);
