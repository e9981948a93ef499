/* Sealing before an exec, and taking that back if it fails. Safe in a signal
 * handler, and without effect in a child that shares our memory. */
#pragma once

#include "preload/base/call_values.h"

/* Leaves finished streams, and the other threads at the gate. `fields` say
 * what is being run. If the exec fails, exec_seal_undo() must follow. */
void exec_seal_prepare(const struct field_list *fields);
void exec_seal_undo(void);
