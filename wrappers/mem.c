#include "preload/features/memory_locks.h"
#include "wrappers/arguments.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "calls/mem.def"

EXPORT(void *, mremap, (void *start, size_t old_size, size_t size, int flags, ...))
{
	va_list rest;
	va_start(rest, flags);
	void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
	va_end(rest);
	return RECORD_IF_ON(mremap, ERRNO, NEXT(mremap)(start, old_size, size, flags, wanted),
			    IN(SIZE, size) OUT(ADDRESS, result));
}

/* Not recorded. */
EXPORT(int, mlockall, (int flags))
{
	return memory_locks_lock_all(NEXT(mlockall), flags);
}
