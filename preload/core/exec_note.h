/* The note by which the image after an exec knows the process's directory for its
 * own, and gets the rest of its identity. For guarded sections. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void exec_note_leave(int directory);
void exec_note_remove(int directory);

/* If this process has left a note there, removes it and takes over what it says. */
bool exec_note_take(int directory);

/* When the note that was taken had been left, after the image's last event; else 0. */
uint64_t exec_note_left_ns(void);
