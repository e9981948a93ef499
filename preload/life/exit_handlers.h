/* What libc calls on the ways out that pass no wrapper: exit, quick_exit and daemon. */
#pragma once

#include <stdbool.h>

/* Makes sure that ours are registered before any other, and so run last. */
void exit_handlers_register(void);

/* Whether the caller is in exit(), and has come to the handlers that are older than ours. */
bool exit_handlers_are_last(void);

/* The status that quick_exit() was given, which its handlers are not. */
void exit_handlers_note_quick_status(int status);
