/* What /proc/PID/stat says of a process or a thread. Needs nothing of libc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct task_status {
	char name[64], state;
	int parent_pid;
	int64_t thread_count, start_ticks;
};

/* This process, also where /proc is that of another pid namespace. */
enum { TASK_SELF = -1 };

/* False, with `status` zeroed, if there is no such task. */
bool task_status_read(int pid, int tid, struct task_status *status);
