/* When `run` keeps the command's names: at its end, and now and then before that, since
 * a program may be rebuilt or deleted while a long command goes on. */
#pragma once

/* Before the command starts. */
void keeper_start(const char *directory);

/* Does what is due. Returns when to call again, on CLOCK_MONOTONIC, but no later than
 * `deadline_ns` unless that is 0. */
long long keeper_tend(long long deadline_ns);

void keeper_finish(void);
