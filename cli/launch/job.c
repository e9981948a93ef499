#include "cli/launch/job.h"

#include "cli/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TURN_BYTE, RUNNING_BYTE, NAME_LIMIT = 512 };

#define UNNAMED_JOB "unnamed\n"

/* Negative where it cannot be had or locked. */
static int job_file = -1;
static char *job_path;

static long number_in(const char *variable)
{
	const char *text = getenv(variable);
	return text ? strtol(text, NULL, 10) : 0;
}

/* Whether a launcher has started this process as one of several. */
static bool is_rank(void)
{
	/* The innermost launcher first: mpirun may itself run in a step of Slurm. */
	long size = number_in("OMPI_COMM_WORLD_SIZE") ?: number_in("PMI_SIZE")
						    ?: number_in("SLURM_STEP_NUM_TASKS");
	return size ? size > 1 : getenv("PMIX_RANK") != NULL;
}

/* Hydra names its job in no variable, but gives each proxy the same port. The
 * proxy is the other end of PMI_FD, on which nothing is sent. */
static char *hydra_job_name(void)
{
	struct ucred proxy;
	socklen_t size = sizeof proxy;
	if (!getenv("PMI_FD") ||
	    getsockopt((int)number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &proxy, &size) < 0)
		return NULL;
	char *path = format_string("/proc/%d/cmdline", proxy.pid), *word = NULL, *name = NULL;
	FILE *words = fopen(path, "re");
	size_t capacity = 0;
	for (bool is_next = false; words && !name && getdelim(&word, &capacity, '\0', words) > 0;) {
		if (is_next)
			name = format_string("hydra %.300s\n", word);
		is_next = strcmp(word, "--control-port") == 0;
	}
	if (words)
		fclose(words);
	free(word);
	free(path);
	return name;
}

/* The same in all ranks, and another in the next job. The first word says who gave it.
 * Empty for a run that is no rank. */
static char *job_name(void)
{
	if (!is_rank())
		return copy_string("");
	/* Open MPI 4 has few namespaces, but draws a random key for each job. */
	const char *key =
		getenv("OMPI_MCA_orte_precondition_transports") ?: getenv("PMIX_NAMESPACE");
	char *name = key ? format_string("pmix %.300s\n", key) : hydra_job_name();
	if (!name && getenv("SLURM_STEP_ID"))
		name = format_string("slurm %ld.%ld.%ld\n", number_in("SLURM_JOB_ID"),
				     number_in("SLURM_STEP_ID"), number_in("SLURM_RESTART_COUNT"));
	return name ?: copy_string(UNNAMED_JOB);
}

static int set_lock(off_t byte, short type)
{
	struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
	int result;
	while ((result = fcntl(job_file, F_SETLKW, &lock)) < 0 && errno == EINTR)
		continue;
	return result;
}

static bool others_are_running(void)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = RUNNING_BYTE, .l_len = 1};
	return fcntl(job_file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* The last run to leave may have removed the file while we waited for it. */
static bool open_in_turn(void)
{
	for (;;) {
		job_file = open(job_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		struct stat ours, named;
		if (job_file < 0 || set_lock(TURN_BYTE, F_WRLCK) < 0 || fstat(job_file, &ours) < 0)
			return false;
		if (lstat(job_path, &named) == 0 && named.st_ino == ours.st_ino)
			return true;
		close(job_file);
	}
}

/* A name stays, for the ranks that have yet to start. */
static void close_file(bool is_last)
{
	if (job_file < 0)
		return;
	if (is_last && lseek(job_file, 0, SEEK_END) == 0)
		unlink(job_path);
	close(job_file);
	job_file = -1;
}

/* A launcher may start some of its ranks through Slurm and others by itself, so only
 * two names from one source tell two jobs apart. */
static bool may_be_one_job(const char *name, const char *other)
{
	return *name && *other &&
	       (!strcmp(name, other) || strncmp(name, other, strcspn(name, " ") + 1) != 0);
}

enum job_owner job_take_turn(const char *directory)
{
	job_path = format_string("%s/" JOB_FILE_NAME, directory);
	if (!open_in_turn()) {
		if (is_rank() && errno != EACCES)
			warning(job_path,
				"cannot lock: %s; an older trace is added to, not moved aside",
				strerror(errno));
		close_file(true);
		return is_rank() ? OWNER_OUR_JOB : OWNER_NONE;
	}
	char stored[NAME_LIMIT] = "", *name = job_name();
	bool has_name = pread(job_file, stored, sizeof stored - 1, 0) > 0;
	enum job_owner owner = OWNER_NONE;
	if (others_are_running())
		owner = may_be_one_job(name, stored) ? OWNER_OUR_JOB : OWNER_RUNNING_STRANGER;
	else if (has_name && !strcmp(stored, name) && strcmp(name, UNNAMED_JOB) != 0)
		owner = OWNER_OUR_JOB;
	free(name);
	return owner;
}

void job_join(bool is_new)
{
	if (job_file < 0)
		return;
	char *name = job_name();
	size_t size = strlen(name);
	bool renames = is_new && (size || lseek(job_file, 0, SEEK_END));
	if (renames &&
	    (pwrite(job_file, name, size, 0) < 0 || ftruncate(job_file, (off_t)size) < 0))
		fail_errno(job_path, "write");
	set_lock(RUNNING_BYTE, F_RDLCK);
	set_lock(TURN_BYTE, F_UNLCK);
	free(name);
}

bool job_leave(void)
{
	/* Without locks, the ranks cannot tell who is last. */
	if (job_file < 0 || set_lock(TURN_BYTE, F_WRLCK) < 0)
		return !is_rank();
	return !others_are_running();
}

void job_close(void)
{
	close_file(job_file >= 0 && !others_are_running());
}
