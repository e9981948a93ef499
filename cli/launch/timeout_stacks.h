/* The stacks of stopped processes, read from outside with libdwfl and ptrace. */
#pragma once

#include "cli/replay/replay.h"

#include <stdio.h>
#include <sys/types.h>

struct stuck_thread {
	pid_t tid;
	char *name;
	/* Innermost first, each as a return address. */
	uint64_t *frames;
	size_t frame_count;
};

struct stuck_process {
	pid_t pid;
	/* Only `program` and the modules are set. They come from /proc, since the
	 * process may have left no trace. */
	struct image image;
	struct stuck_thread *threads;
	size_t thread_count;
	/* Why some thread has no stack; NULL if all have one. */
	char *trouble;
};

/* The process must be stopped, and is left so. */
struct stuck_process *stuck_process_read(pid_t pid);
void stuck_process_print(const struct stuck_process *process, FILE *to);
