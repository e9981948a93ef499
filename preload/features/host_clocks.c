#include "preload/features/host_clocks.h"

#include "base/files.h"
#include "base/system.h"
#include "preload/base/environment.h"
#include "preload/base/origin.h"
#include "preload/base/warning.h"
#include "preload/core/home.h"
#include "preload/life/process.h"
#include "writer/format/offsets_file.h"
#include "writer/place.h"

#include <errno.h>
#include <fcntl.h>

/* In a loom's directory, once the table has its host. */
#define PUBLISHED_NAME "aligned"

enum { HOST_LIMIT = 1 << 16, ROW_SIZE_LIMIT = LOOM_NAME_SIZE + 64 };

struct hosts {
	int trace;
	size_t count;
	struct host {
		char name[LOOM_NAME_SIZE];
		int64_t wall_offset_ns;
	} rows[HOST_LIMIT];
	char text[sizeof OWN_OFFSETS_HEADER + (size_t)HOST_LIMIT * ROW_SIZE_LIMIT];
};

static void add_host(const char *name, void *context)
{
	struct hosts *hosts = context;
	int loom = strncmp(name, "loom.", 5) ? -1 : file_open_directory(hosts->trace, name);
	struct origin origin;
	bool found = loom >= 0 && origin_read(loom, &origin);
	file_close(loom);
	if (!found || hosts->count == HOST_LIMIT)
		return;
	/* To the emulator, a host is a loom's name up to its first dot. */
	for (char *letter = origin.loom; *letter; letter++)
		*letter = *letter == '.' ? '\0' : *letter;
	for (size_t i = 0; i < hosts->count; i++)
		if (!strcmp(hosts->rows[i].name, origin.loom))
			return;
	struct host *host = &hosts->rows[hosts->count++];
	memcpy(host->name, origin.loom, sizeof host->name);
	host->wall_offset_ns = origin.wall_offset_ns;
}

static int write_table(struct hosts *hosts)
{
	/* The clock that is furthest on stays, so that none becomes negative. */
	int64_t least_ns = INT64_MAX;
	for (size_t i = 0; i < hosts->count; i++)
		if (hosts->rows[i].wall_offset_ns < least_ns)
			least_ns = hosts->rows[i].wall_offset_ns;
	struct builder table = BUILDER_ON(hosts->text);
	builder_add(&table, OWN_OFFSETS_HEADER);
	for (size_t i = 0; i < hosts->count; i++) {
		int64_t offset_ns = hosts->rows[i].wall_offset_ns - least_ns;
		builder_add(&table, "%d %s %D %D 0\n", (int)i, hosts->rows[i].name, offset_ns,
			    offset_ns);
	}
	char draft[ROW_SIZE_LIMIT];
	struct builder name = BUILDER_ON(draft);
	builder_add(&name, OWN_OFFSETS_DRAFT "%s.%d", identity.loom, identity.stream_pid);
	int error = file_create_text(hosts->trace, draft, hosts->text);
	if (!error)
		error = (int)SYSTEM(renameat2, hosts->trace, draft, hosts->trace, OWN_OFFSETS_NAME,
				    0);
	if (error)
		SYSTEM(unlinkat, hosts->trace, draft, 0);
	return error;
}

static bool is_first_of_host(void)
{
	struct stream_home home;
	if (home_open(&home) < 0)
		return false;
	int error = file_create_text(home.directory, "../" PUBLISHED_NAME, "");
	home_close(&home);
	return !error;
}

static bool may_replace_table(int trace)
{
	char header[sizeof OWN_OFFSETS_HEADER];
	return file_read_text(trace, OWN_OFFSETS_NAME, header, sizeof header) == -ENOENT ||
	       !strcmp(header, OWN_OFFSETS_HEADER);
}

void host_clocks_publish(void)
{
	int trace = is_first_of_host() ? place_open_path(environment_trace_path()) : -1;
	struct hosts *hosts =
		trace >= 0 && may_replace_table(trace) ? process_allocate(sizeof *hosts) : NULL;
	if (hosts) {
		hosts->trace = trace;
		/* Our table may have replaced a newer one, so look again after writing. */
		int error = 0;
		for (size_t written = 1; !error; written = hosts->count) {
			file_list(trace, add_host, hosts);
			if (hosts->count <= written)
				break;
			error = write_table(hosts);
		}
		if (error)
			warning_failure("write " OWN_OFFSETS_NAME " in", environment_trace_path(),
					-error, "the hosts' clocks are not aligned");
		SYSTEM(munmap, hosts, sizeof *hosts);
	}
	file_close(trace);
}
