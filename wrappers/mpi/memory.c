#include "wrappers/mpi/memory.h"

#include "preload/base/loader.h"

#include <errno.h>

static void *(*libc_calloc)(size_t, size_t);
static void (*libc_free)(void *);

void mpi_memory_start(void)
{
	libc_calloc = loader_find_in_libc("calloc", NULL);
	libc_free = loader_find_in_libc("free", NULL);
}

void *mpi_allocate(size_t size)
{
	int saved_errno = errno;
	void *memory = libc_calloc(1, size);
	errno = saved_errno;
	return memory;
}

void mpi_free(void *memory)
{
	if (memory)
		libc_free(memory);
}
