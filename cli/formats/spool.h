/* Streams of bytes that grow side by side and are read back later, in one nameless
 * file, so that memory holds only the end of each. The file lies beside the
 * output, or in $TMPDIR if that is a pipe. A failure prints its cause and exits. */
#pragma once

#include "cli/base/buffer.h"
#include "cli/base/destination.h"

#include <sys/types.h>

enum { SPOOL_BLOCK_SIZE = 32 * 1024 };

struct spool;

/* A zeroed struct is empty. */
struct spool_stream {
	/* Where its first block lies, and where the next will; 0 until one is written. */
	off_t first, next;
	struct buffer tail;
};

/* The file is made when the first block is full. */
struct spool *spool_open(const struct destination *destination);
void spool_close(struct spool *spool);

/* Leaves it empty; its blocks stay in the file. */
void spool_stream_free(struct spool_stream *stream);

void spool_write_block(struct spool *spool, struct spool_stream *stream);

/* Room for a piece of up to `size` bytes, which is never split between blocks. */
static inline uint8_t *spool_reserve(struct spool *spool, struct spool_stream *stream, size_t size)
{
	if (stream->tail.size + size > SPOOL_BLOCK_SIZE)
		spool_write_block(spool, stream);
	return buffer_reserve(&stream->tail, size);
}

static inline void spool_commit(struct spool_stream *stream, const uint8_t *end)
{
	stream->tail.size = (size_t)(end - stream->tail.bytes);
}

/* Starts zeroed but for its spool and stream. A spool has one reader at a time. */
struct spool_reader {
	struct spool *spool;
	const struct spool_stream *stream;
	off_t next;
	bool is_done;
	/* The block in hand, aligned for any integer. */
	const uint8_t *at, *end;
};

/* Takes the next block in hand. Returns false if there is none. */
bool spool_read_block(struct spool_reader *reader);

/* For other uses: an empty, nameless file in the same place, and the check of
 * a read or write of it. */
int scratch_open(const struct destination *destination);
void scratch_check(const struct destination *destination, ssize_t done, size_t wanted);
