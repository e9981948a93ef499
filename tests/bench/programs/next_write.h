/* For a preloaded wrapper of write: the definition that it hides. */
#pragma once

#include <dlfcn.h>
#include <unistd.h>

static inline ssize_t next_write(int fd, const void *from, size_t size)
{
	static ssize_t (*next)(int, const void *, size_t);
	if (!next)
		next = dlsym(RTLD_NEXT, "write");
	return next(fd, from, size);
}
