/* The runs that share a trace directory: the ranks of a launcher's job, each under an
 * `ovnitrace run` of its own, runs that add to the trace, and strangers. They agree
 * through a file in it, which holds the job's name and two locks: a turn, and one that
 * every running member shares. Record locks also work over NFS. */
#pragma once

#include <stdbool.h>

#define JOB_FILE_NAME ".job"

enum job_owner {
	/* Whatever the directory holds is an older trace. */
	OWNER_NONE,
	/* Another rank of our job has begun the trace. */
	OWNER_OUR_JOB,
	OWNER_RUNNING_STRANGER,
};

/* Waits for the turn. Either of the next two must follow. */
enum job_owner job_take_turn(const char *directory);
/* Ends the turn as a running member, of a new trace if `is_new`. */
void job_join(bool is_new);
void job_close(void);

/* Takes the turn again, until job_close(). Returns true unless another run is still at work. */
bool job_leave(void);
