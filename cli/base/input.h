/* Opening a file that may be anything: a FIFO or a device must not hang us. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns a descriptor for reading, or a negative errno. Prints nothing. */
int input_open(const char *path, uint64_t *size);

/* Reads a whole file, of at most `size_limit` bytes, into `text`, with a NUL
 * after it. Returns 0 or a negative errno. Prints nothing. */
int input_read(const char *path, size_t size_limit, char **text, size_t *size);

/* Prints what either of them returned, and returns it. */
int input_fail(const char *path, int result);
