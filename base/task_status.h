/* What /proc says of a process or a thread. Needs nothing of libc. */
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

enum { NAMESPACE_OF_MACHINE = 0, NAMESPACE_UNKNOWN = -1 };

/* One of those, or the inode of a process's pid namespace. */
int64_t task_pid_namespace(int pid);

enum { PID_NAMESPACE_DEPTH_LIMIT = 33 };

/* A process's pid in the namespace of /proc, and in each one down to its own. */
struct task_pids {
	int count, pids[PID_NAMESPACE_DEPTH_LIMIT];
};

bool task_pids_read(int pid, struct task_pids *pids);

/* How far the caller's time namespace has put CLOCK_MONOTONIC ahead. False if /proc does
 * not tell. After unshare(CLONE_NEWTIME), it is that of the caller's children. */
bool task_clock_offset(int64_t *offset_ns);
