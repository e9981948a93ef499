#include "wrappers/arguments.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { TEMPORARY = O_RDWR | O_CREAT | O_EXCL };

static int mode_flags(const char *mode)
{
	int flags = *mode == 'w'   ? O_WRONLY | O_CREAT | O_TRUNC
		    : *mode == 'a' ? O_WRONLY | O_CREAT | O_APPEND
				   : O_RDONLY;
	for (; *mode && *mode != ','; mode++) {
		if (*mode == '+')
			flags = (flags & ~O_ACCMODE) | O_RDWR;
		flags |= *mode == 'x' ? O_EXCL : *mode == 'e' ? O_CLOEXEC : 0;
	}
	return flags;
}

static int directory_fd(DIR *directory)
{
	return directory ? dirfd(directory) : -1;
}

#include "calls/file.def"

#define READ_MODE(flags) \
	va_list rest; \
	va_start(rest, flags); \
	mode_t mode = \
		(flags)&O_CREAT || ((flags)&O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0; \
	va_end(rest)

#define OPEN(symbol) \
	EXPORT(int, symbol, (const char *path, int flags, ...)) \
	{ \
		READ_MODE(flags); \
		__auto_type function = NEXT(symbol); \
		return RECORD_IF_ON(open, ERRNO, function(path, flags, mode), \
				    TEXT(PATH, path) IN(OPEN_FLAGS, flags) OUT(NEW_FD, result)); \
	}

#define OPENAT(symbol) \
	EXPORT(int, symbol, (int directory, const char *path, int flags, ...)) \
	{ \
		READ_MODE(flags); \
		__auto_type function = NEXT(symbol); \
		return RECORD_IF_ON(openat, ERRNO, function(directory, path, flags, mode), \
				    IN(DIRECTORY, directory) TEXT(PATH, path) \
					    IN(OPEN_FLAGS, flags) OUT(NEW_FD, result)); \
	}

OPEN(open)
OPEN(open64)
OPENAT(openat)
OPENAT(openat64)
