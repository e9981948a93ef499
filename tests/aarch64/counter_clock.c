/* Waits for the cycle counter to take over, and holds it against the kernel's
 * clock. A reading may be interrupted, so it gets one of the kernel's on each side. */
#include "tests/programs/check.h"
#include "writer/clock.h"

/* The emulated counter moves in steps of a microsecond. */
enum { TOLERANCE_NS = 20000 };

int main(void)
{
	clock_start(clock_gettime);
	clock_consider_counter("");
	for (int readings = 0; readings < 100000;) {
		uint64_t before_ns = clock_from_kernel(), counter_ns;
		if (!clock_from_counter(&counter_ns))
			continue;
		CHECK(counter_ns + TOLERANCE_NS > before_ns);
		CHECK(counter_ns - TOLERANCE_NS < (uint64_t)clock_read(CLOCK_MONOTONIC));
		readings++;
	}
	return 0;
}
