#include "tests/fuzz/harness.h"
#include "cli/base/memory.h"

#include <cjson/cJSON.h>
#include <ftw.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	cJSON_InitHooks(&(cJSON_Hooks){allocate, free});
	return 0;
}

int run_command(int (*command)(int, char **), const char **words)
{
	int count = 0;
	while (words[count])
		count++;
	optind = 0;
	int status = command(count, (char **)words);
	PROMISE(status >= EXIT_HOLDS && status <= EXIT_TROUBLE);
	return status;
}

void put_file(const char *path, const void *bytes, size_t size)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		char *directory = copy_bytes(path, (size_t)(slash - path));
		mkdir(directory, 0700);
		free(directory);
	}
	FILE *file = fopen(path, "w");
	PROMISE(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	return remove(path);
}

void remove_all(const char *path)
{
	nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void exercise_readers(void)
{
	RUN(dump, "--raw", "trace");
	RUN(dump, "--json", "trace");
	RUN(top, "trace");
}

static void exercise_merge(void)
{
	if (RUN(merge, "-o", "copy", "trace") == EXIT_HOLDS)
		PROMISE(RUN(check, "copy") == EXIT_HOLDS);
	remove_all("copy");
}

static void exercise_repair(void)
{
	int checked = RUN(check, "--json", "trace"), repaired = RUN(repair, "--force", "trace");
	PROMISE(checked != EXIT_HOLDS || repaired == EXIT_HOLDS);
	if (repaired != EXIT_TROUBLE)
		PROMISE(RUN(repair, "--force", "--json", "trace") == repaired);
}

void exercise_trace(const uint8_t *input, size_t size)
{
	static void (*const exercises[])(void) = {exercise_readers, exercise_repair,
						  exercise_readers, exercise_merge,
						  exercise_repair};
	size_t sum = 0;
	for (size_t i = 0; i < size; i++)
		sum += input[i];
	exercises[sum % COUNT_OF(exercises)]();
	remove_all("trace");
}
