/* whole_life first_image COUNTER NO_PROGRAM: drains, runs a thread, fails to exec
 * NO_PROGRAM, execs itself and exits. COUNTER gains a dot after each call of fsync. */
#include "tests/programs/scenario.h"

#include <fcntl.h>
#include <sys/mman.h>

enum { COUNTER_SIZE = 4096, MARKS_FOR_A_DRAIN = 220 };

static char *counter;

static void *mark(void *unused)
{
	for (int i = 0; i < MARKS_FOR_A_DRAIN; i++) {
		leave_marks(1);
		counter[strlen(counter)] = '.';
	}
	return unused;
}

static void any_image(void)
{
	int fd = open(arguments[0], O_RDWR | O_CREAT, 0600);
	CHECK(ftruncate(fd, COUNTER_SIZE) == 0);
	counter = mmap(NULL, COUNTER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(counter != MAP_FAILED);
	mark(NULL);
}

static void first_image(void)
{
	any_image();
	join_thread(start_thread(mark, NULL));
	execl(arguments[1], arguments[1], NULL);
	mark(NULL);
	execl("/proc/self/exe", "whole_life", "any_image", arguments[0], NULL);
	errx(99, "still here");
}

RUN_SCENARIOS(SCENARIO(first_image), SCENARIO(any_image))
