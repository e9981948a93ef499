/* Another tool's preload: it counts fsync, and says so at the end. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static int count;

int fsync(int fd)
{
	count++;
	return ((int (*)(int))dlsym(RTLD_NEXT, "fsync"))(fd);
}

__attribute__((destructor)) static void report(void)
{
	printf("the other preload saw %d\n", count);
}
