/* In which pid namespace the process is, and how its parent knows it from another. */
#pragma once

#include "preload/base/call_values.h"

/* Adds the fields of a RECORD_PID_NAMESPACE, if one is needed. `parent_pid` is what
 * getppid() or the forking parent says, and becomes the parent's own pid where that is
 * found. Once in each image and each forked child. */
void pid_namespace_describe(struct field_list *fields, enum birth birth, int *parent_pid);

/* What that found. */
int64_t pid_namespace_own(void);
