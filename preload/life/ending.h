/* Sealing every stream of the process, on each way out. Safe in a signal
 * handler, and without effect in a child that shares our memory. */
#pragma once

/* `status` as wait() will give it. Waits to be killed if another ending came first. */
void ending_by_exit(int status);

/* The process goes on, and can no longer be traced. */
void ending_while_running(void);

/* Called from the signal's handler, or below it. */
void ending_by_signal(int number);
