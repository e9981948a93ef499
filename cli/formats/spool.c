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

void tape_free(struct tape *tape)
{
	free(tape->tail.bytes);
	*tape = (struct tape){0};
}

/* Offset 0 stays unused, to mean none. */
static off_t claim_block(struct spool *spool)
{
	return ++spool->block_count * (off_t)sizeof(struct block);
}

void spool_write_block(struct spool *spool, struct tape *tape)
{
	if (spool->fd < 0)
		spool->fd = scratch_open(spool->destination);
	if (!tape->first)
		tape->first = tape->next = claim_block(spool);
	struct block_header header = {claim_block(spool), tape->tail.size};
	const struct iovec parts[] = {{&header, sizeof header}, {tape->tail.bytes, header.size}};
	scratch_check(spool->destination, pwritev(spool->fd, parts, COUNT_OF(parts), tape->next),
		      sizeof header + header.size);
	tape->next = header.next;
	tape->tail.size = 0;
}

bool tape_read_block(struct tape_reader *reader)
{
	const struct tape *tape = reader->tape;
	off_t offset = reader->next ? reader->next : tape->first;
	if (offset == tape->next) {
		if (reader->is_done || !tape->tail.size)
			return false;
		reader->is_done = true;
		reader->at = tape->tail.bytes;
		reader->end = reader->at + tape->tail.size;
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
