/* A second unit, for LTO to inline and for a package to hold. */
#include <unistd.h>

int in_other_file(unsigned us);

static inline __attribute__((always_inline)) int doze(unsigned us)
{
	return usleep(us) ? 5 : 7;
}

int in_other_file(unsigned us)
{
	return doze(us) * doze(us + 3);
}
