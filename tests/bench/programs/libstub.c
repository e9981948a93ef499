/* A write that costs almost nothing, so that what a tracer adds is not lost in
 * the drift of a system call. Tracers write their own files through it too. */
#include <sys/syscall.h>
#include <unistd.h>

int stubbed_fd = -1;

ssize_t write(int fd, const void *from, size_t size)
{
	if (fd == stubbed_fd)
		return (ssize_t)size;
	return syscall(SYS_write, fd, from, size);
}
