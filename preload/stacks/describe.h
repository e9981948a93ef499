/* Records of what an image and a thread are at their start.
 * For guarded sections. */
#pragma once

#include "preload/base/thread_state.h"

void describe_image(struct thread *thread, enum birth birth, int parent_pid, int forking_tid);
void describe_thread(struct thread *thread);

/* The program's file; empty if /proc is not there. */
const char *describe_program_path(void);

/* Joins `arguments` as FIELD_ARGUMENTS wants them, without faulting. Returns the size. */
size_t describe_join_arguments(char *joined, size_t capacity, char *const *arguments);
