/* clock-offsets.txt as ovnitrace writes it, from the traced process or the command.
 * `trace` is an open directory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OFFSETS_NAME "clock-offsets.txt"
/* How the name starts under which a new table is written. */
#define OFFSETS_DRAFT ".offsets."

struct offsets_row {
	const char *host;
	int64_t offset_ns;
};

enum offsets_author { OFFSETS_BY_NOBODY, OFFSETS_BY_OVNITRACE, OFFSETS_BY_OTHERS };

enum offsets_author offsets_file_author(int trace);

/* Replaces the table in one step. `host` and `pid` name the draft, which no other writer
 * may share. Returns 0 or a negative errno. */
int offsets_file_write(int trace, const char *host, int pid, const struct offsets_row *rows,
		       size_t count);
