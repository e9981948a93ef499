/* What the fuzz targets share. Each runs in a scratch directory, which
 * tests/fuzz/run makes, and calls the commands in its own process. */
#pragma once

#include "cli/commands/commands.h"

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

/* RUN(check, "--json", "trace") gives the command's exit status. */
#define RUN(name, ...) run_command(name##_main, (const char *[]){#name, __VA_ARGS__, NULL})
int run_command(int (*command)(int, char **), const char **words);

/* A broken promise is a crash, so that libFuzzer keeps the input. */
#define PROMISE(condition) ((condition) ? (void)0 : __builtin_trap())

/* Makes the directories that lead to it. */
void put_file(const char *path, const void *bytes, size_t size);
void remove_all(const char *path);

/* Reads, copies or repairs the trace in "trace", as the input's bytes pick, and removes it. */
void exercise_trace(const uint8_t *input, size_t size);
