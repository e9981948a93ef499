/* Its malloc makes a traced call, and ends the program if it is entered again. */
// flags: -rdynamic -fno-builtin
#include "tests/programs/scenario.h"

#include <stdlib.h>

void *__libc_malloc(size_t size);

void *malloc(size_t size)
{
	static __thread volatile int depth;
	if (depth++)
		_exit(99);
	usleep(size == 12345 ? 2000 : 0);
	depth--;
	return __libc_malloc(size);
}

static void *allocate(void *unused)
{
	free(malloc(12345));
	leave_marks(1);
	return unused;
}

static void in_two_threads(void)
{
	join_thread(start_thread(allocate, allocate(NULL)));
}

RUN_SCENARIOS(SCENARIO(in_two_threads))
