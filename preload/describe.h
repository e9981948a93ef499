/* Records of what the process and its threads are, as opposed to what they call.
 * For guarded sections. */
#pragma once

#include "preload/thread.h"

void describe_image(struct thread *thread, enum birth birth, int parent_pid, int forking_tid);
void describe_thread(struct thread *thread);
void describe_descriptors(struct thread *thread, enum listing moment);
void describe_own_usage(struct thread *thread);

enum { USAGE_SIZE_LIMIT = 32 + 4 * NUMBER_FIELD_SIZE_LIMIT };

/* The fields of any live thread's RECORD_USAGE, written into `bytes`. */
struct iovec describe_usage(struct thread *thread, bool is_caller,
			    uint8_t bytes[static USAGE_SIZE_LIMIT]);

/* The program's file; empty if /proc is not there. */
const char *describe_program_path(void);

/* Joins `arguments` as FIELD_ARGUMENTS wants them, without faulting. Returns the size. */
size_t describe_join_arguments(char *joined, size_t capacity, char *const *arguments);
