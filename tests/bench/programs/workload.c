/* The workload as an unmodified program. */
#include "tests/bench/programs/workload.h"

static inline void probe(enum moment moment)
{
	(void)moment;
}

int main(int argc, char **argv)
{
	return run_workload(argc, argv);
}
