#include "cli/base/input.h"
#include "cli/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOT_REGULAR = -ENODEV };

int input_open(const char *path, uint64_t *size)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	struct stat status;
	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
		close(fd);
		return NOT_REGULAR;
	}
	*size = (uint64_t)status.st_size;
	return fd;
}

int input_read(const char *path, size_t size_limit, char **text, size_t *size)
{
	uint64_t file_size = 0;
	int fd = input_open(path, &file_size);
	if (fd < 0)
		return fd;
	int result = -EFBIG;
	if (file_size <= size_limit) {
		*text = allocate(file_size + 1);
		ssize_t count = read(fd, *text, file_size);
		result = count < 0 ? -errno : 0;
		*size = (size_t)count;
		if (count < 0)
			free(*text);
	}
	close(fd);
	return result;
}

int input_fail(const char *path, int result)
{
	fail(path, "cannot read: %s",
	     result == NOT_REGULAR ? "not a regular file" : strerror(-result));
	return result;
}
