/* A trace of two streams. The input holds its files one after another, with
 * SEPARATOR between them. */
#include "cli/base/memory.h"
#include "tests/fuzz/harness.h"

#define SEPARATOR "\n=next=\n"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
	static const char *const paths[] = {
		"trace/loom.a/proc.1/thread.1/stream.json",
		"trace/loom.a/proc.1/thread.1/stream.obs",
		"trace/loom.a/proc.1/thread.2/stream.json",
		"trace/loom.a/proc.1/thread.2/stream.obs",
		"trace/clock-offsets.txt",
	};
	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		const uint8_t *end = memmem(input, size, SEPARATOR, strlen(SEPARATOR));
		put_file(paths[i], input, end ? (size_t)(end - input) : size);
		if (!end)
			break;
		size -= (size_t)(end - input) + strlen(SEPARATOR);
		input = end + strlen(SEPARATOR);
	}
	exercise_trace(input, size);
	return 0;
}
