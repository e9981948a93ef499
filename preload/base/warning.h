/* The tracer's only voice in the traced process: a line on stderr. */
#pragma once

/* Notes which file stderr is. Nothing is written once descriptor 2 is another,
 * which may hold the program's data. */
void warning_start(void);

/* Writes "ovnitrace: `text`" and a newline. Signals must be blocked. */
void warning_print(const char *text);

/* "cannot `action` `path`: `error`; `outcome`", for the first failure of a
 * process only. `error` is a positive errno. */
void warning_failure(const char *action, const char *path, int error, const char *outcome);
