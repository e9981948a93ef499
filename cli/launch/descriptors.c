#include "cli/launch/descriptors.h"
#include "base/files.h"
#include "cli/base/memory.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROC_PATH_SIZE = 48 };

static bool stderr_is_released;
/* With O_PATH: it leads back to the file, yet counts as no writer and holds no lock. */
static int stderr_path = -1;

static const char *name_in_proc(char path[static PROC_PATH_SIZE], const char *directory, int fd)
{
	snprintf(path, PROC_PATH_SIZE, "/proc/self/%s/%d", directory, fd);
	return path;
}

/* `kind` is a word of the kernel's lines about the locks that are held through `fd`. */
static bool holds_lock(int fd, const char *kind)
{
	char path[PROC_PATH_SIZE], text[1024];
	return file_read_text(AT_FDCWD, name_in_proc(path, "fdinfo", fd), text, sizeof text) > 0 &&
	       strstr(text, kind);
}

/* Ours all close on exec, so none of them can have come through one. */
static bool is_inherited(int fd)
{
	return fcntl(fd, F_GETFD) == 0;
}

/* A record lock belongs to this pid, not to the descriptor. The command has not
 * inherited it, and our close would release it under the command's feet. */
static bool may_release(int fd)
{
	struct stat file;
	return is_inherited(fd) && fstat(fd, &file) == 0 &&
	       !(S_ISREG(file.st_mode) && holds_lock(fd, " POSIX "));
}

static void replace(int fd, int by)
{
	if (by >= 0)
		dup3(by, fd, O_CLOEXEC);
}

void descriptors_fill_standard(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
			return;
}

/* Nobody waits for the end of a file or a device, and to open a file again would lose the
 * offset that it shares with the caller. A terminal's owner waits for us, not for its end. */
static bool end_of_stderr_can_be_seen(void)
{
	struct stat file;
	if (fstat(STDERR_FILENO, &file) < 0)
		return false;
	return S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) ||
	       (S_ISREG(file.st_mode) && holds_lock(STDERR_FILENO, "lock:"));
}

static void release_stderr(int null, bool is_needed)
{
	if (!may_release(STDERR_FILENO) || !end_of_stderr_can_be_seen())
		return;
	/* A socket cannot be opened, and a pipe only by the user who made it. */
	char path[PROC_PATH_SIZE];
	struct stat file;
	name_in_proc(path, "fd", STDERR_FILENO);
	if (stat(path, &file) == 0 && !S_ISSOCK(file.st_mode) &&
	    faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0)
		stderr_path = open(path, O_PATH | O_CLOEXEC);
	stderr_is_released = stderr_path >= 0 || !is_needed;
	if (stderr_is_released)
		replace(STDERR_FILENO, null);
}

/* MPICH's launcher takes the end of this socket for a crash, and kills the whole job at
 * once: us too, before we have sealed the trace and ended with the rank's own status. */
static bool leads_to_launcher(const char *number)
{
	const char *launcher = getenv("PMI_FD");
	return launcher && strcmp(launcher, number) == 0;
}

static void release_higher(const char *name, void *context)
{
	(void)context;
	int fd = (int)strtol(name, NULL, 10);
	if (fd > STDERR_FILENO && !leads_to_launcher(name) && may_release(fd))
		close(fd);
}

void descriptors_release(bool needs_stderr)
{
	int listing = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (listing >= 0)
		file_list_opened(listing, release_higher, NULL);
	close(listing);
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
		if (may_release(fd))
			replace(fd, null);
	release_stderr(null, needs_stderr);
	close(null);
}

/* A FIFO with no reader would hold up an open that blocks. */
static int open_if_read(const char *path)
{
	int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd >= 0 && poll(&(struct pollfd){.fd = fd}, 1, 0) == 0 &&
	    fcntl(fd, F_SETFL, O_APPEND) == 0)
		return fd;
	close(fd);
	return -1;
}

void descriptors_regain_stderr(void)
{
	if (!stderr_is_released)
		return;
	char path[PROC_PATH_SIZE];
	int fd = stderr_path >= 0 ? open_if_read(name_in_proc(path, "fd", stderr_path)) : -1;
	close(stderr_path);
	if (fd < 0)
		fd = open_if_read("/dev/tty");
	replace(STDERR_FILENO, fd);
	close(fd);
}
