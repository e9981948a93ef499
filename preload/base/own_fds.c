#include "preload/base/own_fds.h"

#include "base/files.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>

static struct {
	/* 0 if none. */
	_Atomic int fd;
	dev_t device;
	ino_t inode;
} own_fds[OWN_FD_COUNT];

_Atomic int own_fd_lowest;

int own_fd_usual_number(enum own_fd which)
{
	return FD_SETSIZE - 1 - (int)which;
}

void own_fd_adopt(enum own_fd which, int fd)
{
	struct stat file = {0};
	SYSTEM(fstat, fd, &file);
	own_fds[which].device = file.st_dev;
	own_fds[which].inode = file.st_ino;
	own_fds[which].fd = fd;
	if (!own_fd_lowest || fd < own_fd_lowest)
		own_fd_lowest = fd;
}

static int copy_high(enum own_fd which, int fd)
{
	struct rlimit limit = {0};
	SYSTEM(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	long wanted = own_fd_usual_number(which);
	if (limit.rlim_cur < FD_SETSIZE)
		wanted -= FD_SETSIZE - (long)limit.rlim_cur;
	long copy = -EMFILE;
	for (; copy < 0 && wanted > 2; wanted -= OWN_FD_COUNT)
		copy = SYSTEM(fcntl, fd, F_DUPFD_CLOEXEC, wanted);
	/* At any other number the next image would not know it for ours. */
	if (copy == own_fd_usual_number(which) && which <= OWN_FD_PROCESS)
		SYSTEM(fcntl, copy, F_SETFD, 0);
	return (int)copy;
}

int own_fd_take(enum own_fd which, int fd)
{
	own_fd_release(which);
	int copy = copy_high(which, fd);
	if (copy >= 0)
		own_fd_adopt(which, copy);
	return copy;
}

int own_fd_get(enum own_fd which)
{
	int fd = own_fds[which].fd;
	struct stat file = {0};
	if (!fd || SYSTEM(fstat, fd, &file) < 0 || file.st_dev != own_fds[which].device ||
	    file.st_ino != own_fds[which].inode)
		return -1;
	return fd;
}

void own_fd_release(enum own_fd which)
{
	int fd = own_fd_get(which);
	own_fds[which].fd = 0;
	file_close(fd);
}

int own_fd_next(unsigned first)
{
	int next = -1;
	for (int which = 0; own_fd_lowest && which < OWN_FD_COUNT; which++) {
		int fd = own_fds[which].fd;
		if (fd && (unsigned)fd >= first && (next < 0 || fd < next) &&
		    own_fd_get(which) == fd)
			next = fd;
	}
	return next;
}

bool own_fd_make_way(int fd)
{
	int copy = -1;
	for (int which = 0; which < OWN_FD_COUNT; which++) {
		if (own_fds[which].fd != fd)
			continue;
		/* libunwind cannot be told a new number. */
		copy = which < OWN_FD_UNWIND_READ ? copy_high(which, fd) : -1;
		own_fds[which].fd = 0;
		if (copy >= 0)
			own_fd_adopt(which, copy);
	}
	return copy >= 0;
}
