#include "cli/formats/spool.h"

#include <errno.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

struct block_header {
	off_t next;
	size_t size;
};

struct block {
	struct block_header header;
	uint8_t bytes[SPOOL_BLOCK_SIZE];
};

struct spool {
	const struct destination *destination;
	/* -1 until it is needed. */
	int fd;
	off_t block_count;
	struct block in_hand;
};

static const char *temporary_directory(void)
{
	const char *directory = getenv("TMPDIR");
	return directory && *directory ? directory : P_tmpdir;
}

static _Noreturn void give_up(const struct destination *destination)
{
	if (destination->staging)
		fail_errno(destination->name, "write");
	else
		fail_errno(temporary_directory(), "write a temporary file");
	exit(EXIT_TROUBLE);
}

int scratch_open(const struct destination *destination)
{
	char *path = destination->staging
			     ? format_string("%s-XXXXXX", destination->staging)
			     : format_string("%s/.ovnitrace-XXXXXX", temporary_directory());
	/* No signal may end the command while the file has a name. */
	sigset_t all, old;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &old);
	int fd = mkstemp(path);
	if (fd < 0 || unlink(path) < 0)
		give_up(destination);
	sigprocmask(SIG_SETMASK, &old, NULL);
	free(path);
	return fd;
}

void scratch_check(const struct destination *destination, ssize_t done, size_t wanted)
{
	if (done == (ssize_t)wanted)
		return;
	/* A file takes only a part of a write when it can take no more. */
	if (done >= 0)
		errno = ENOSPC;
	give_up(destination);
}

struct spool *spool_open(const struct destination *destination)
{
	struct spool *spool = allocate(sizeof *spool);
	spool->destination = destination;
	spool->fd = -1;
	return spool;
}

void spool_close(struct spool *spool)
{
	if (spool->fd >= 0)
		close(spool->fd);
	free(spool);
}

void spool_stream_free(struct spool_stream *stream)
{
	free(stream->tail.bytes);
	*stream = (struct spool_stream){0};
}

/* Offset 0 stays unused, to mean none. */
static off_t claim_block(struct spool *spool)
{
	return ++spool->block_count * (off_t)sizeof(struct block);
}

void spool_write_block(struct spool *spool, struct spool_stream *stream)
{
	if (spool->fd < 0)
		spool->fd = scratch_open(spool->destination);
	if (!stream->first)
		stream->first = stream->next = claim_block(spool);
	struct block_header header = {claim_block(spool), stream->tail.size};
	const struct iovec parts[] = {{&header, sizeof header}, {stream->tail.bytes, header.size}};
	scratch_check(spool->destination, pwritev(spool->fd, parts, COUNT_OF(parts), stream->next),
		      sizeof header + header.size);
	stream->next = header.next;
	stream->tail.size = 0;
}

bool spool_read_block(struct spool_reader *reader)
{
	const struct spool_stream *stream = reader->stream;
	off_t offset = reader->next ? reader->next : stream->first;
	if (offset == stream->next) {
		if (reader->is_done || !stream->tail.size)
			return false;
		reader->is_done = true;
		reader->at = stream->tail.bytes;
		reader->end = reader->at + stream->tail.size;
		return true;
	}
	struct block *block = &reader->spool->in_hand;
	if (pread(reader->spool->fd, block, sizeof *block, offset) < 0)
		give_up(reader->spool->destination);
	reader->next = block->header.next;
	reader->at = block->bytes;
	reader->end = block->bytes + block->header.size;
	return true;
}
