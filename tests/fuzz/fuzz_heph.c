/* The input is a Heph file. What the importer accepts must be a valid trace. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
	put_file("input.heph", input, size);
	if (RUN(import, "--format", "heph", "-o", "trace", "input.heph") == EXIT_HOLDS) {
		PROMISE(RUN(check, "trace") == EXIT_HOLDS);
		PROMISE(RUN(dump, "trace") == EXIT_HOLDS);
	}
	remove_all("trace");
	return 0;
}
