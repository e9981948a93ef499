/* Where a run's trace goes, and what becomes of the one before. */
#include "base/files.h"
#include "cli/base/memory.h"
#include "cli/base/message.h"
#include "cli/launch/job.h"
#include "cli/launch/launch.h"
#include "writer/format/offsets_file.h"
#include "writer/place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What tracing and the ovni tools leave at the top of a trace. */
static bool belongs_to_trace(const char *name)
{
	static const char *const patterns[] = {
		"loom.*", OFFSETS_NAME, "cfg", "*.prv", "*.pcf", "*.row",
	};
	for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

/* Returns 1 if the directory holds a trace, and 0 if it is empty. */
static int inspect(const char *path)
{
	DIR *directory = opendir(path);
	if (!directory)
		return fail_errno(path, "use as a trace directory");
	int result = 0;
	bool has_loom = false;
	for (struct dirent *entry; result >= 0 && (entry = readdir(directory));) {
		const char *name = entry->d_name;
		if (!strcmp(name, ".") || !strcmp(name, "..") || !strcmp(name, JOB_FILE_NAME) ||
		    !fnmatch(OFFSETS_DRAFT "*", name, 0))
			continue;
		has_loom |= fnmatch("loom.*", name, 0) == 0;
		result = belongs_to_trace(name) ? 1
						: fail(path,
						       "holds '%s', which is no part of a trace; "
						       "name another directory with -o",
						       name);
	}
	closedir(directory);
	if (result > 0 && !has_loom)
		return fail(path, "holds files but no trace; name another directory with -o");
	return result;
}

/* The directory itself stays, since the other ranks wait for a lock in it. */
static int move_entries(const char *path, const char *aside)
{
	struct dirent **entries;
	int count = scandir(path, &entries, NULL, NULL), result = count < 0 ? -1 : 0;
	for (int i = 0; i < count; free(entries[i++])) {
		if (result < 0 || !belongs_to_trace(entries[i]->d_name))
			continue;
		char *from = format_string("%s/%s", path, entries[i]->d_name);
		char *to = format_string("%s/%s", aside, entries[i]->d_name);
		result = rename(from, to);
		free(from);
		free(to);
	}
	if (count >= 0)
		free(entries);
	return result;
}

static int move_aside(const char *path, int (*move)(const char *from, const char *to))
{
	/* Making the name first means that no other run can take it. */
	for (unsigned number = 1;; number++) {
		char *aside = format_string("%s.%u", path, number);
		bool claimed = mkdir(aside, S_IRWXU) == 0, taken = !claimed && errno == EEXIST;
		int error = taken || (claimed && move(path, aside) == 0)
				    ? 0
				    : fail_errno(path, "move the older trace aside");
		if (error && claimed)
			rmdir(aside);
		free(aside);
		if (!taken)
			return error;
	}
}

/* By the library's own rules. */
static int make_with_parents(const char *path)
{
	int directory = place_open_path(path);
	file_close(directory);
	if (directory == -ELOOP)
		return fail(
			path,
			"is a symlink that another user may have planted; name its target with -o");
	errno = -directory;
	return directory < 0 ? fail_errno(path, "use as a trace directory") : 0;
}

static char *resolve(const char *directory)
{
	char *given = copy_string(directory), *path = NULL;
	for (size_t length = strlen(given); length > 1 && given[length - 1] == '/';)
		given[--length] = '\0';
	if (make_with_parents(given) == 0) {
		path = realpath(given, NULL);
		if (!path)
			fail_errno(given, "use as a trace directory");
	}
	free(given);
	return path;
}

/* Set if this very process is being traced. */
void ovnitrace_phase(int change, const char *name) __attribute__((weak));

char *run_prepare_directory(const char *directory, bool adds)
{
	const char *inherited = getenv("OVNI_TRACEDIR");
	/* A run within a run joins the outer trace, which is still being written. */
	adds |= !directory && ovnitrace_phase;
	char *path = resolve(directory ? directory : inherited && *inherited ? inherited : "ovni");
	bool is_rank = path && job_is_launched();
	if (is_rank)
		adds |= job_take_turn(path);
	int result = path ? inspect(path) : -1;
	if (result > 0 && !adds &&
	    (result = move_aside(path, is_rank ? move_entries : rename)) == 0)
		result = make_with_parents(path);
	if (result >= 0 && faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) < 0)
		result = fail_errno(path, "write to");
	if (is_rank)
		job_end_turn(path, result >= 0);
	if (result >= 0)
		return path;
	free(path);
	return NULL;
}
