/* Seals dead processes from their rings, which loses nothing. */
#include "cli/memory.h"
#include "cli/recovery.h"
#include "cli/recovery/repair.h"
#include "writer/files.h"
#include "writer/notes.h"
#include "writer/unsealed.h"

#include <errno.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

void repair_tell(const struct repair *repair, enum action action, const char *path,
		 const char *format, ...)
{
	if (!repair->tell)
		return;
	va_list arguments;
	va_start(arguments, format);
	char *detail = format_string_list(format, arguments);
	va_end(arguments);
	repair->tell(repair->context, action, path, detail);
	free(detail);
}

static bool is_of_this_host(const char *path)
{
	char *loom = path_loom(path);
	bool is_here = !loom || loom_is_on_this_host(loom);
	free(loom);
	return is_here;
}

static int set_rings_aside(int directory_fd)
{
	const char *names[] = {RINGS_NAME, RINGS_LINK_NAME};
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		int result = keep_original(directory_fd, names[i]);
		if (result < 0)
			return result;
		if (unlinkat(directory_fd, names[i], 0) < 0 && errno != ENOENT)
			return -errno;
	}
	return 0;
}

/* Says what came of sealing. Returns 0 unless it is a failure. */
static int conclude(const struct repair *repair, const char *path, int directory_fd, int sealed)
{
	bool is_unusable = sealed == -EREMOTE || sealed == -EBADMSG || sealed == -ELOOP;
	if (sealed >= 0) {
		repair_tell(repair, ACTION_SEALED, path, "sealed %d stream%s", sealed,
			    sealed == 1 ? "" : "s");
	} else if (sealed == -EBUSY) {
		repair_tell(repair, ACTION_RUNNING, path, "the process still runs");
	} else if (sealed == -EREMOTE && !repair->force && !is_of_this_host(path)) {
		repair_tell(repair, ACTION_UNSURE, path,
			    "its rings are on another host; repair it there, or give them up "
			    "with --force");
	} else if (is_unusable && repair->gives_up_rings) {
		int result = set_rings_aside(directory_fd);
		if (result == 0)
			repair_tell(repair, ACTION_RINGS_LOST, path,
				    "its rings are %s, so its newest events are lost",
				    sealed == -EREMOTE ? "gone" : "damaged");
		return result;
	} else if (sealed != -ENOENT) {
		return sealed;
	}
	return 0;
}

static int seal(const struct repair *repair, const char *process, int wait_status)
{
	char *path = survey_path(repair->directory, process);
	int fd = open_beneath(repair->directory, process), result = fd == -ENOENT ? 0 : fd;
	if (fd >= 0) {
		/* Whoever comes second must not take the first for the live process. */
		flock(fd, LOCK_EX);
		result = conclude(repair, path, fd, unsealed_seal(path, wait_status));
		close(fd);
	}
	if (result == -EREMOTE || result == -EBADMSG)
		fail(path, "its rings are gone or damaged; try 'ovnitrace repair'");
	else if (result < 0)
		fail(path, "cannot seal: %s", strerror(-result));
	free(path);
	return result;
}

int repair_rings(const struct repair *repair)
{
	struct survey survey;
	int first_error = survey_take(&survey, repair->directory, SURVEY_RINGS_ONLY);
	for (size_t i = 0; i < survey.unsealed_count; i++) {
		int result = seal(repair, survey.unsealed[i], STATUS_UNKNOWN);
		first_error = first_error ? first_error : result;
	}
	survey_free(&survey);
	return first_error;
}

/* Only the events tell which regions of its models a libovni program has left open. */
static int close_own_regions(const char *directory, const char *process)
{
	int fd = open_beneath(directory, process);
	bool uses_libovni = fd >= 0 && notes_mention(fd, "ovni.loom") > 0;
	file_close(fd);
	if (!uses_libovni)
		return 0;
	char *path = survey_path(directory, process);
	int result =
		repair_streams(&(struct repair){.directory = path, .wait_status = STATUS_UNKNOWN});
	free(path);
	return result;
}

/* A process that could map no rings leaves only files, as does one that sealed itself. */
static int mend_without_rings(const char *directory, int pid, int wait_status)
{
	char host[HOST_NAME_MAX + 1] = "";
	gethostname(host, sizeof host);
	char *process = format_string("loom.%s/proc.%d", host, pid);
	char *path = survey_path(directory, process);
	int fd = open_beneath(directory, process), result = 0;
	file_close(fd);
	if (fd >= 0 && WIFSIGNALED(wait_status))
		result = repair_streams(&(struct repair){
			.directory = path, .trusts_finished = true, .wait_status = wait_status});
	if (result == 0)
		result = close_own_regions(directory, process);
	free(path);
	free(process);
	return result;
}

int repair_trace(const char *directory, int pid, const struct table *alike, int wait_status)
{
	if (access(directory, F_OK) < 0)
		return 0;
	const struct repair repair = {.directory = directory};
	struct survey survey;
	int first_error = survey_take(&survey, directory, SURVEY_RINGS_ONLY);
	bool had_rings = false;
	/* Our own first, before another run seals it without its status. */
	for (int pass = 0; pass < 2; pass++) {
		for (size_t i = 0; i < survey.unsealed_count; i++) {
			const char *process = survey.unsealed[i];
			int owner = path_id(process, "proc.") % ALIAS_STEP;
			bool is_ours = (owner == pid || (alike && table_get(alike, owner))) &&
				       is_of_this_host(process);
			if (pass == 0 ? !is_ours : is_ours || awaits_its_run(owner))
				continue;
			int result = seal(&repair, process, is_ours ? wait_status : STATUS_UNKNOWN);
			if (result == 0 && is_ours)
				result = close_own_regions(directory, process);
			first_error = first_error ? first_error : result;
			had_rings |= is_ours && owner == pid;
		}
	}
	survey_free(&survey);
	if (!first_error && !had_rings)
		return mend_without_rings(directory, pid, wait_status);
	return first_error;
}
