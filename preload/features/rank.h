/* A process's place in an MPI job. The emulator wants a rank for all processes of
 * a loom or for none, so ranks have a loom of their own: <host>.mpi. */
#pragma once

#include "preload/base/thread_state.h"

/* Makes the streams require the MPI model, before its first event. */
void rank_expect(struct thread *thread);

/* Gives all streams of the process their rank, and enters its host in clock-offsets.txt. */
void rank_take(struct thread *thread, int rank, int rank_count);
