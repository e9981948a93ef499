#include "writer/format/offsets_file.h"

#include "base/builder.h"
#include "base/files.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

/* The last word, which no reader takes for a column, says that the table may be replaced. */
static const char header[] = "rank hostname offset_median offset_mean offset_std (ovnitrace)\n";

enum { LINE_SIZE_LIMIT = NAME_MAX + 64 };

enum offsets_author offsets_file_author(int trace)
{
	char start[sizeof header];
	if (file_read_text(trace, OFFSETS_NAME, start, sizeof start) == -ENOENT)
		return OFFSETS_BY_NOBODY;
	return strcmp(start, header) ? OFFSETS_BY_OTHERS : OFFSETS_BY_OVNITRACE;
}

static int write_rows(int fd, const struct offsets_row *rows, size_t count)
{
	uint64_t size = sizeof header - 1;
	int error = file_write(fd, 0, header, size);
	for (size_t i = 0; i < count && !error; i++) {
		char text[LINE_SIZE_LIMIT];
		struct builder line = BUILDER_ON(text);
		builder_add(&line, "%d %s %D %D 0\n", (int)i, rows[i].host, rows[i].offset_ns,
			    rows[i].offset_ns);
		error = line.cut ? -ENAMETOOLONG : file_write(fd, size, text, line.size);
		size += line.size;
	}
	return error;
}

int offsets_file_write(int trace, const char *host, int pid, const struct offsets_row *rows,
		       size_t count)
{
	char draft[NAME_MAX];
	struct builder name = BUILDER_ON(draft);
	builder_add(&name, OFFSETS_DRAFT "%s.%d", host, pid);
	int fd = file_open(trace, draft, O_WRONLY | O_CREAT | O_EXCL);
	if (fd < 0)
		return fd;
	int error = write_rows(fd, rows, count);
	file_close(fd);
	if (!error)
		error = (int)SYSTEM(renameat2, trace, draft, trace, OFFSETS_NAME, 0);
	if (error)
		SYSTEM(unlinkat, trace, draft, 0);
	return error;
}
