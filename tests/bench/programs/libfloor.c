/* The floor of a call: no values, and a descriptor that stays open. */
enum { KEEPS_VALUES = 0, PARTS = 1 };

#include "tests/bench/programs/floor.h"

static void drain(bool is_last)
{
	(void)is_last;
	write_lap(ring.stream_fd, ring.start, ring.head - ring.start);
	ring.head = ring.start;
}
