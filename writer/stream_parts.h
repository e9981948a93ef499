/* What the files behind stream.h share. */
#pragma once

#include "writer/stream.h"

#define EVENTS "/stream.obs"
#define METADATA "/stream.json"
#define NAME(tid, suffix) stream_name((char[STREAM_NAME_SIZE]){0}, tid, suffix)

/* `file` is EVENTS or METADATA. */
int stream_open_file(int directory, int tid, const char *file, int flags);

/* For writing; it is created if it has no good bytes yet. */
int stream_open_events(int directory, int tid, uint64_t size);

/* So many may look at the free space at the same moment, and each take its share. */
enum { CONTENDERS = 64 };

/* Gets the blocks for `size` bytes and the stream's closing, and if it can for `ahead` more. */
int stream_allocate(int fd, struct ring *ring, uint64_t offset, uint64_t size, uint64_t ahead);

void stream_remove_spill(const struct stream_home *home, const struct ring *ring);

/* Gives the ring a directory, unless it has one. */
int stream_claim(const struct stream_home *home, struct ring *ring);

/* After a failed write: half a stream would make the emulator refuse all the others. */
void stream_abandon_if_empty(const struct stream_home *home, struct ring *ring);

/* Writes no more than has changed. */
int stream_write_json(const struct stream_home *home, struct ring *ring, bool finished);
