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
} kept[KEPT_COUNT];

_Atomic int kept_lowest;

int kept_usual_number(enum kept which)
{
	return FD_SETSIZE - 1 - (int)which;
}

void kept_adopt(enum kept which, int fd)
{
	struct stat file = {0};
	SYSTEM(fstat, fd, &file);
	kept[which].device = file.st_dev;
	kept[which].inode = file.st_ino;
	kept[which].fd = fd;
	if (!kept_lowest || fd < kept_lowest)
		kept_lowest = fd;
}

static int copy_high(enum kept which, int fd)
{
	struct rlimit limit = {0};
	SYSTEM(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	long wanted = kept_usual_number(which);
	if (limit.rlim_cur < FD_SETSIZE)
		wanted -= FD_SETSIZE - (long)limit.rlim_cur;
	long copy = -EMFILE;
	for (; copy < 0 && wanted > 2; wanted -= KEPT_COUNT)
		copy = SYSTEM(fcntl, fd, F_DUPFD_CLOEXEC, wanted);
	/* At any other number the next image would not know it for ours. */
	if (copy == kept_usual_number(which) && which <= KEPT_PROCESS)
		SYSTEM(fcntl, copy, F_SETFD, 0);
	return (int)copy;
}

int kept_take(enum kept which, int fd)
{
	kept_release(which);
	int copy = copy_high(which, fd);
	if (copy >= 0)
		kept_adopt(which, copy);
	return copy;
}

int kept_get(enum kept which)
{
	int fd = kept[which].fd;
	struct stat file = {0};
	if (!fd || SYSTEM(fstat, fd, &file) < 0 || file.st_dev != kept[which].device ||
	    file.st_ino != kept[which].inode)
		return -1;
	return fd;
}

void kept_release(enum kept which)
{
	int fd = kept_get(which);
	kept[which].fd = 0;
	file_close(fd);
}

int kept_next(unsigned first)
{
	int next = -1;
	for (int which = 0; kept_lowest && which < KEPT_COUNT; which++) {
		int fd = kept[which].fd;
		if (fd && (unsigned)fd >= first && (next < 0 || fd < next) && kept_get(which) == fd)
			next = fd;
	}
	return next;
}

bool kept_make_way(int fd)
{
	int copy = -1;
	for (int which = 0; which < KEPT_COUNT; which++) {
		if (kept[which].fd != fd)
			continue;
		/* libunwind cannot be told a new number. */
		copy = which < KEPT_UNWIND_READ ? copy_high(which, fd) : -1;
		kept[which].fd = 0;
		if (copy >= 0)
			kept_adopt(which, copy);
	}
	return copy >= 0;
}
