/* What the files behind stream.h share. */
#pragma once

#include "writer/stream.h"

#define EVENTS "/stream.obs"
#define METADATA "/stream.json"
#define NAME(tid, suffix) stream_name((char[STREAM_NAME_SIZE]){0}, tid, suffix)

/* `file` is EVENTS or METADATA. */
int stream_open_file(int directory, int tid, const char *file, int flags);

/* Gives the ring a directory, unless it has one. */
int stream_claim(const struct stream_home *home, struct ring *ring);

/* After a failed write: half a stream would make the emulator refuse all the others. */
void stream_abandon_if_empty(const struct stream_home *home, struct ring *ring);

/* Writes no more than has changed. */
int stream_write_json(const struct stream_home *home, struct ring *ring, bool finished);
