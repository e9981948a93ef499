/* Messages on stderr: one line, "ovnitrace: PATH: text". The whole line is
 * escaped, so pass users' text as it is. A NULL path is left out. None of these
 * changes errno, and each first clears the progress bar. */
#pragma once

#define PRINTF_LIKE(format_index) \
	__attribute__((format(printf, (format_index), (format_index) + 1)))

enum { EXIT_HOLDS = 0, EXIT_DOES_NOT_HOLD = 1, EXIT_TROUBLE = 2 };

/* Returns -EINVAL, for `return fail(…)`. */
int fail(const char *path, const char *format, ...) PRINTF_LIKE(2);

/* Prints "PATH: cannot ACTION: " and errno in words. Returns -errno. */
int fail_errno(const char *path, const char *action);

/* Starts the text with "warning: ". */
void warning(const char *path, const char *format, ...) PRINTF_LIKE(2);

/* Neither an error nor a warning, such as where the output went. */
void notice(const char *path, const char *format, ...) PRINTF_LIKE(2);

/* Exits with EXIT_TROUBLE. */
_Noreturn void die(const char *path, const char *format, ...) PRINTF_LIKE(2);
