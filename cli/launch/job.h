/* Under a launcher, each rank runs an `ovnitrace run` of its own. They agree on one
 * trace through a file in its directory, which holds the job's name and two locks:
 * a turn, and one that every running rank shares. Record locks also work over NFS. */
#pragma once

#include <stdbool.h>

#define JOB_FILE_NAME ".job"

/* Whether a launcher has started this process as one of several. */
bool job_is_launched(void);

/* Waits for the turn. Returns true if the directory already belongs to this job,
 * or to one that is running; else what it holds is an older trace. */
bool job_take_turn(const char *directory);
/* `joins` is false if the directory was refused. */
void job_end_turn(const char *directory, bool joins);

/* Returns true unless another rank's `ovnitrace run` is still at work. */
bool job_leave(void);
