#include "cli/evidence/verdict.h"
#include "cli/base/message.h"

const char *const verdict_labels[VERDICT_COUNT] = {"ok    ", "FAIL  ", "ERROR "};
const char *const verdict_keys[VERDICT_COUNT] = {"pass", "fail", "error"};

int verdicts_exit_status(const size_t totals[VERDICT_COUNT])
{
	if (totals[VERDICT_FAILS])
		return EXIT_DOES_NOT_HOLD;
	return totals[VERDICT_UNDECIDED] ? EXIT_TROUBLE : EXIT_HOLDS;
}
