#include "cli/base/message.h"
#include "cli/base/escape.h"
#include "cli/base/memory.h"
#include "cli/base/progress.h"

#include <errno.h>
#include <stdio.h>

static void __attribute__((format(printf, 3, 0)))
print_message(const char *path, const char *level, const char *format, va_list arguments)
{
	int saved_errno = errno;
	char *text = format_string_list(format, arguments);
	char *line = format_string("%s%s%s%s", path ? path : "", path ? ": " : "", level, text);
	char *escaped = escape_text(line);
	progress_clear();
	fprintf(stderr, "ovnitrace: %s\n", escaped);
	free(escaped);
	free(line);
	free(text);
	errno = saved_errno;
}

#define PRINT_MESSAGE(level) \
	do { \
		va_list arguments; \
		va_start(arguments, format); \
		print_message(path, level, format, arguments); \
		va_end(arguments); \
	} while (0)

int fail(const char *path, const char *format, ...)
{
	PRINT_MESSAGE("");
	return -EINVAL;
}

int fail_errno(const char *path, const char *action)
{
	int error = errno ? errno : EIO;
	fail(path, "cannot %s: %s", action, strerror(error));
	return -error;
}

void warning(const char *path, const char *format, ...)
{
	PRINT_MESSAGE("warning: ");
}

void notice(const char *path, const char *format, ...)
{
	PRINT_MESSAGE("");
}

void die(const char *path, const char *format, ...)
{
	PRINT_MESSAGE("");
	exit(EXIT_TROUBLE);
}
