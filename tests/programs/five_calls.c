/* Calls whose names are alike, or are also those of groups. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
	sleep(0);
	nanosleep(&(struct timespec){0}, NULL);
	rename("missing", "missing");
	renameat(AT_FDCWD, "missing", AT_FDCWD, "missing");
	return poll(NULL, 0, 0);
}
