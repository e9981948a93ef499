/* Whether a stream that has no rings is still being written. A pid alone does
 * not tell, since it may have been reused, or come from another machine. */
#include "base/builder.h"
#include "base/task_status.h"
#include "cli/base/memory.h"
#include "cli/base/table.h"
#include "cli/recovery/recovery.h"
#include "cli/recovery/repair.h"
#include "writer/format/loom.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

const char *first_host_name(void)
{
	static char host[HOST_NAME_MAX + 1];
	if (!*host)
		gethostname(host, sizeof host);
	return host;
}

static bool loom_is_on_this_host(const char *loom)
{
	const char *host = first_host_name();
	size_t length = loom_host_length(host);
	return loom_host_length(loom) == length && strncmp(loom, host, length) == 0;
}

bool path_is_of_this_host(const char *path)
{
	char *loom = path_loom(path);
	bool is_here = !loom || loom_is_on_this_host(loom);
	free(loom);
	return is_here;
}

static bool other_hosts_can_write(int directory_fd)
{
	static const uint32_t shared[] = {
		0x6969 /* NFS */,	 0x0bd00bd0 /* Lustre */,   0x47504653 /* GPFS */,
		0x19830326 /* BeeGFS */, 0x00c36400 /* Ceph */,	    0xff534d42 /* CIFS */,
		0xfe534d42 /* SMB2 */,	 0xaad7aaea /* PanFS */,    0x65735546 /* FUSE */,
		0x6b414653 /* AFS */,	 0x20030528 /* OrangeFS */,
	};
	struct statfs system;
	if (fstatfs(directory_fd, &system) < 0)
		return true;
	for (size_t i = 0; i < COUNT_OF(shared); i++)
		if ((uint32_t)system.f_type == shared[i])
			return true;
	return false;
}

bool awaits_its_run(int pid)
{
	struct task_status child, parent;
	return task_status_read(pid, pid, &child) && child.state == 'Z' &&
	       child.parent_pid != getpid() &&
	       task_status_read(child.parent_pid, child.parent_pid, &parent) &&
	       strcmp(parent.name, "ovnitrace") == 0;
}

/* libovni keeps a thread's stream open from its start to its end. */
static enum liveness holds_open(int tid, int events_fd)
{
	struct stat events, file;
	if (fstat(events_fd, &events) < 0)
		return DEAD;
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/fd", tid);
	DIR *descriptors = opendir(path);
	if (!descriptors)
		return errno == ENOENT ? DEAD : UNSURE;
	enum liveness found = DEAD;
	for (const struct dirent *entry; found != ALIVE && (entry = readdir(descriptors));) {
		if (fstatat(dirfd(descriptors), entry->d_name, &file, 0) < 0)
			found = errno == EACCES ? UNSURE : found;
		else if (file.st_dev == events.st_dev && file.st_ino == events.st_ino)
			found = ALIVE;
	}
	closedir(descriptors);
	return found;
}

/* Ours keeps nothing open. */
static enum liveness is_traced(int tid)
{
	char path[64], *line = NULL;
	snprintf(path, sizeof path, "/proc/%d/maps", tid);
	FILE *maps = fopen(path, "re");
	if (!maps)
		return errno == ENOENT ? DEAD : UNSURE;
	enum liveness found = DEAD;
	for (size_t size = 0; found == DEAD && getline(&line, &size, maps) > 0;)
		found = strstr(line, "libovnitrace") ? ALIVE : DEAD;
	free(line);
	fclose(maps);
	return found;
}

/* The processes of pid namespaces below ours: the pid here, to the pid there. */
static const struct table *contained_processes(void)
{
	static struct table inner_pids;
	static bool has_looked;
	DIR *processes = has_looked ? NULL : opendir("/proc");
	has_looked = true;
	for (const struct dirent *entry; processes && (entry = readdir(processes));) {
		int64_t pid = digits_read(&(const char *){entry->d_name});
		struct task_pids pids;
		if (pid > 0 && task_pids_read((int)pid, &pids) && pids.count > 1)
			*table_slot(&inner_pids, (uint64_t)pid) =
				(void *)(intptr_t)pids.pids[pids.count - 1];
	}
	if (processes)
		closedir(processes);
	return &inner_pids;
}

/* Every container has a pid 1, so one that cannot be looked into does not count. */
static bool lives_in_container(const struct stream *stream, int events_fd)
{
	TABLE_FOR_EACH (entry, contained_processes()) {
		int pid = (int)entry->number;
		if ((intptr_t)entry->value == stream->pid % ALIAS_STEP &&
		    (stream->format ? is_traced(pid) : holds_open(pid, events_fd)) == ALIVE)
			return true;
	}
	return false;
}

enum liveness stream_liveness(const struct stream *stream, int directory_fd, int events_fd)
{
	bool is_of_this_host = loom_is_on_this_host(stream->loom);
	if (!is_of_this_host && other_hosts_can_write(directory_fd))
		return UNSURE;
	if (lives_in_container(stream, events_fd))
		return ALIVE;
	int pid = stream->pid % ALIAS_STEP, tid = stream->tid % ALIAS_STEP;
	struct task_status task;
	/* A program tells libovni its tid, and may have made one up. */
	if (!task_status_read(pid, tid, &task) && !stream->format) {
		tid = pid;
		task_status_read(pid, tid, &task);
	}
	if (!task.state || task.state == 'Z' || task.state == 'X')
		return DEAD;
	enum liveness found = stream->format ? is_traced(tid) : holds_open(tid, events_fd);
	/* In a trace copied from elsewhere, the pid is just a number. */
	return found == UNSURE && !is_of_this_host ? DEAD : found;
}
