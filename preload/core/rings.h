/* Memory for a process's rings: a shared file that outlives it (see
 * writer/format/rings_file.h) or, failing that, private memory.
 * Callers are in a guarded section and hold the registry's lock. */
#pragma once

#include "preload/base/thread_state.h"
#include "writer/stream.h"

/* Forgets the parent's file, in a forked child. */
void rings_forget(void);

/* A new ring for the thread, or NULL if there is no memory at all. */
struct ring *rings_add(struct thread *thread);

/* Readies the pages of the thread's ring between two heads of its first lap, which hold nothing
 * yet. One write of zeros costs a seventh of their faults. */
void rings_warm(const struct thread *thread, uint64_t from, uint64_t to);

/* Tells whoever seals from outside that `identity` has changed. */
void rings_update_identity(void);

/* Removes the file. Mapped rings stay usable, and the next one starts a new file.
 * `directory` is the process's, or negative if that is gone. */
void rings_remove(int directory);

/* Leaves the file, if it is still there, to whoever seals from outside. */
void rings_abandon(void);

/* A ring that takes nothing, for any thread of a paused process. It needs no lock. */
struct ring *rings_closed(void);

/* Moves a new `ring` to the place of the sealed `old` one, which an interrupted wrapper may
 * still look at. Either may be NULL; it returns rings_closed() if there is no new one. */
struct ring *rings_replace(struct ring *old, struct ring *ring);

/* Counts the files removed, so that a ring in one of them can be told. */
unsigned rings_generation(void);

/* Keeps the file within reach of a process that gives up its rights. */
void rings_hold(int directory);
