#include "cli/launch/job.h"

#include "cli/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { TURN_BYTE, RUNNING_BYTE, NAME_LIMIT = 512 };

static int job_file = -1;

static long number_in(const char *variable)
{
	const char *text = getenv(variable);
	return text ? strtol(text, NULL, 10) : 0;
}

bool job_is_launched(void)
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

/* The same in all ranks, and another in the next job; empty if there is none. */
static char *job_name(void)
{
	/* Open MPI 4 has few namespaces, but draws a random key for each job. */
	const char *key =
		getenv("OMPI_MCA_orte_precondition_transports") ?: getenv("PMIX_NAMESPACE");
	char *name = key ? format_string("pmix %.300s\n", key) : hydra_job_name();
	if (!name && getenv("SLURM_STEP_ID"))
		name = format_string("slurm %ld.%ld.%ld\n", number_in("SLURM_JOB_ID"),
				     number_in("SLURM_STEP_ID"), number_in("SLURM_RESTART_COUNT"));
	return name ?: copy_string("");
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

bool job_take_turn(const char *directory)
{
	char *path = format_string("%s/" JOB_FILE_NAME, directory);
	job_file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	bool has_turn = job_file >= 0 && set_lock(TURN_BYTE, F_WRLCK) == 0;
	if (!has_turn && errno != EACCES)
		warning(path, "cannot lock: %s; an older trace is added to, not moved aside",
			strerror(errno));
	free(path);
	if (!has_turn)
		return true;
	char stored[NAME_LIMIT] = "", *name = job_name();
	bool is_ours = pread(job_file, stored, sizeof stored - 1, 0) > 0 && !strcmp(stored, name);
	free(name);
	return is_ours || others_are_running();
}

void job_end_turn(const char *directory, bool joins)
{
	if (job_file < 0)
		return;
	char *path = format_string("%s/" JOB_FILE_NAME, directory), *name = job_name();
	size_t size = strlen(name);
	if (!joins && lseek(job_file, 0, SEEK_END) == 0)
		unlink(path);
	if (joins && (pwrite(job_file, name, size, 0) < 0 || ftruncate(job_file, (off_t)size) < 0))
		fail_errno(path, "write");
	set_lock(RUNNING_BYTE, F_RDLCK);
	set_lock(TURN_BYTE, F_UNLCK);
	free(name);
	free(path);
}

bool job_leave(void)
{
	if (job_file < 0)
		return true;
	/* Without locks, the ranks cannot tell who is last. */
	bool is_last = set_lock(TURN_BYTE, F_WRLCK) == 0 && !others_are_running();
	close(job_file);
	return is_last;
}
