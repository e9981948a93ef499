/* Runs of bytes that grow side by side and are read back later, in one nameless
 * file, so that memory holds only the end of each. The file lies beside the
 * output, or in $TMPDIR if that is a pipe. A failure prints its cause and exits. */
#pragma once

#include "cli/base/buffer.h"
#include "cli/base/destination.h"

#include <sys/types.h>

enum { SPOOL_BLOCK_SIZE = 32 * 1024 };

struct spool;

/* One run. A zeroed struct is empty. */
struct tape {
	/* Where its first block lies, and where the next will; 0 until one is written. */
	off_t first, next;
	struct buffer tail;
};

/* The file is made when the first block is full. */
struct spool *spool_open(const struct destination *destination);
void spool_close(struct spool *spool);

/* Leaves it empty; its blocks stay in the file. */
void tape_free(struct tape *tape);

void spool_write_block(struct spool *spool, struct tape *tape);

/* Room for a piece of up to `size` bytes, which is never split between blocks. */
static inline uint8_t *tape_reserve(struct spool *spool, struct tape *tape, size_t size)
{
	if (tape->tail.size + size > SPOOL_BLOCK_SIZE)
		spool_write_block(spool, tape);
	return buffer_reserve(&tape->tail, size);
}

static inline void tape_commit(struct tape *tape, const uint8_t *end)
{
	tape->tail.size = (size_t)(end - tape->tail.bytes);
}

/* Starts zeroed but for its spool and tape. A spool has one reader at a time. */
struct tape_reader {
	struct spool *spool;
	const struct tape *tape;
	off_t next;
	bool is_done;
	/* The block in hand, aligned for any integer. */
	const uint8_t *at, *end;
};

/* Takes the next block in hand. Returns false if there is none. */
bool tape_read_block(struct tape_reader *reader);

/* For other uses: an empty, nameless file in the same place, and the check of
 * a read or write of it. */
int scratch_open(const struct destination *destination);
void scratch_check(const struct destination *destination, ssize_t done, size_t wanted);
