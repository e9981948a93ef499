#include "base/files.h"
#include "cli/base/memory.h"
#include "cli/recovery/repair.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ORIGINAL_LIMIT = 1000 };

int open_beneath(const char *directory, const char *relative)
{
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	char *copy = copy_string(relative), *state;
	for (char *name = strtok_r(copy, "/", &state); name && fd >= 0;
	     name = strtok_r(NULL, "/", &state)) {
		int child = file_open(fd, name, O_RDONLY | O_DIRECTORY);
		close(fd);
		fd = child;
	}
	free(copy);
	return fd;
}

int keep_original(int directory_fd, const char *name)
{
	struct stat own, other;
	if (fstatat(directory_fd, name, &own, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : -errno;
	for (int number = 0; number < ORIGINAL_LIMIT; number++) {
		char kept[64];
		snprintf(kept, sizeof kept, number ? "%s.orig.%d" : "%s.orig", name, number);
		if (linkat(directory_fd, name, directory_fd, kept, 0) == 0)
			return 0;
		if (errno != EEXIST)
			return -errno;
		/* An interrupted repair got this far. */
		if (fstatat(directory_fd, kept, &other, AT_SYMLINK_NOFOLLOW) == 0 &&
		    other.st_ino == own.st_ino)
			return 0;
	}
	return -EEXIST;
}

/* Those of the old file; a new one is private to its directory's owner. */
static int copy_rights(int to, int old, int directory_fd)
{
	struct stat status;
	if (fstat(old < 0 ? directory_fd : old, &status) < 0)
		return -errno;
	mode_t mode = old < 0 ? S_IRUSR | S_IWUSR : status.st_mode & 0666;
	/* The old rights were not meant for whatever group the file has now. */
	if (fchown(to, status.st_uid, status.st_gid) < 0)
		mode &= S_IRWXU;
	return fchmod(to, mode) < 0 ? -errno : 0;
}

int replace_file(int directory_fd, const char *name, uint64_t kept_size, const void *bytes,
		 size_t size)
{
	int old = file_open(directory_fd, name, O_RDONLY);
	if (old < 0 && (old != -ENOENT || kept_size))
		return old;
	char draft[64];
	snprintf(draft, sizeof draft, "%s.draft", name);
	unlinkat(directory_fd, draft, 0);
	int fd = file_open(directory_fd, draft, O_WRONLY | O_CREAT | O_EXCL);
	int result = fd < 0 ? fd : file_copy(fd, 0, old, 0, kept_size);
	if (result == 0)
		result = file_write(fd, kept_size, bytes, size);
	if (result == 0)
		result = copy_rights(fd, old, directory_fd);
	if (fd >= 0 && close(fd) < 0 && result == 0)
		result = -errno;
	if (result == 0 && renameat(directory_fd, draft, directory_fd, name) < 0)
		result = -errno;
	if (result < 0)
		unlinkat(directory_fd, draft, 0);
	file_close(old);
	return result;
}
