#include "writer/stream.h"

#include "base/files.h"
#include "base/system.h"
#include "writer/stream_parts.h"

#include <errno.h>
#include <fcntl.h>

enum { RESERVE_AHEAD_LIMIT = 4 << 20 };

static bool is_out_of_room(int error)
{
	return error == -ENOSPC || error == -EDQUOT || error == -EFBIG;
}

/* Also reserves room to close the stream, so that a full disk leaves it valid.
 * On ext4, reserving first makes the write a quarter cheaper as well. */
static int reserve(int fd, struct ring *ring, uint64_t offset, uint64_t size)
{
	size += 2ULL * CLOSING_SIZE_LIMIT;
	if (offset + size <= ring->reserved_size)
		return 0;
	uint64_t ahead = offset / 2 < RESERVE_AHEAD_LIMIT ? offset / 2 : RESERVE_AHEAD_LIMIT;
	int error = file_reserve(fd, offset, size + ahead, true);
	if (is_out_of_room(error) && ahead) {
		ahead = 0;
		error = file_reserve(fd, offset, size, true);
	}
	if (is_out_of_room(error))
		return error;
	ring->reserved_size = offset + size + ahead;
	return 0;
}

static int open_events(int directory, int tid, uint64_t size)
{
	return stream_open_file(directory, tid, EVENTS, O_WRONLY | (size ? 0 : O_CREAT));
}

static int write_lap(int directory, int tid, struct ring *ring, uint64_t *size)
{
	int fd = open_events(directory, tid, *size);
	if (fd < 0)
		return fd;
	struct continuation next;
	continuation_gather(&next, ring, state_head(ring->state), !*size);
	int error = reserve(fd, ring, *size, next.size);
	if (!error)
		error = file_write_parts(fd, *size, next.parts, next.part_count);
	file_close(fd);
	*size += next.size;
	return error;
}

int stream_drain(const struct stream_home *home, struct ring *ring)
{
	bool spills = home->spill_directory >= 0 && !home->spill_is_closed &&
		      !ring_checkpoint(ring)->stream_tid;
	int error = spills ? 0 : stream_move_in(home, ring);
	struct checkpoint old = *ring_checkpoint(ring);
	struct checkpoint next = {.tail = state_head(ring->state),
				  .stream_tid = old.stream_tid,
				  .file_size = old.file_size,
				  .spill_size = old.spill_size,
				  .written = ring_position(ring),
				  .at_tail = ring_position(ring)};
	if (spills) {
		if (!old.spill_size)
			file_make_directory(home->spill_directory, NAME(ring->tid, ""));
		error = write_lap(home->spill_directory, ring->tid, ring, &next.spill_size);
	} else if (!error && !(error = stream_write_json(home, ring, false))) {
		error = write_lap(home->directory, next.stream_tid, ring, &next.file_size);
	}
	if (error)
		stream_abandon_if_empty(home, ring);
	else
		ring_commit_checkpoint(ring, &next);
	return error;
}

int stream_append(const struct stream_home *home, struct ring *ring, struct iovec *parts,
		  size_t count, uint64_t clock_ns)
{
	int error = stream_move_in(home, ring);
	if (error || (error = stream_drain(home, ring)))
		return error;
	struct checkpoint next = *ring_checkpoint(ring);
	uint64_t size = 0;
	for (size_t i = 0; i < count; i++)
		size += parts[i].iov_len;
	int fd = open_events(home->directory, next.stream_tid, next.file_size);
	error = fd < 0 ? fd : reserve(fd, ring, next.file_size, size);
	if (!error)
		error = file_write_parts(fd, next.file_size, parts, count);
	file_close(fd);
	if (error)
		return error;
	next.file_size += size;
	ring->last_clock_ns = next.written.clock_ns = next.at_tail.clock_ns = clock_ns;
	ring_commit_checkpoint(ring, &next);
	return 0;
}

int stream_move_in(const struct stream_home *home, struct ring *ring)
{
	int error = stream_claim(home, ring);
	struct checkpoint next = *ring_checkpoint(ring);
	if (error || !next.spill_size)
		return error;
	ring->reserved_size = 0;
	uint64_t skipped = next.file_size ? STREAM_HEADER_SIZE : 0,
		 size = next.spill_size - skipped;
	int from = stream_open_file(home->spill_directory, ring->tid, EVENTS, O_RDONLY);
	int to = from < 0 ? from : open_events(home->directory, next.stream_tid, next.file_size);
	error = to < 0 ? to : reserve(to, ring, next.file_size, size);
	if (!error && !(error = stream_write_json(home, ring, false)))
		error = file_copy(to, next.file_size, from, skipped, size);
	file_close(from);
	file_close(to);
	if (error) {
		stream_abandon_if_empty(home, ring);
		return error;
	}
	next.file_size += size;
	next.spill_size = 0;
	ring_commit_checkpoint(ring, &next);
	SYSTEM(unlinkat, home->spill_directory, NAME(ring->tid, EVENTS), 0);
	SYSTEM(unlinkat, home->spill_directory, NAME(ring->tid, ""), AT_REMOVEDIR);
	return 0;
}

static int write_ending(int fd, struct ring *ring, uint64_t head, const struct closing *closing,
			bool may_be_longer)
{
	uint64_t size = ring_checkpoint(ring)->file_size;
	struct continuation next;
	continuation_gather(&next, ring, head, !size);
	int error = continuation_close(&next, ring, closing);
	if (!error)
		error = file_write_parts(fd, size, next.parts, next.part_count);
	/* Cuts off an earlier ending or half a drain, and frees the reserve. */
	if (!error && may_be_longer)
		error = (int)SYSTEM(ftruncate, fd, size + next.size);
	return error;
}

/* Keeps as many of the newest events as fit. */
static int write_shorter_ending(int fd, struct ring *ring, uint64_t head,
				const struct closing *closing, int error)
{
	while (is_out_of_room(error) && ring_checkpoint(ring)->tail < head) {
		ring_drop(ring, head - (head - ring_checkpoint(ring)->tail) / 2, head, -error);
		error = write_ending(fd, ring, head, closing, true);
	}
	if (!is_out_of_room(error))
		return error;
	/* Only the reserve is left, so every text goes too; and the kept records,
	 * unless the thread's start is among them. */
	struct checkpoint next = *ring_checkpoint(ring);
	if (next.written.clock_ns)
		next.kept_size = 0;
	ring_commit_checkpoint(ring, &next);
	struct closing bare = {closing->cause, closing->status, .clock_ns = closing->clock_ns};
	return write_ending(fd, ring, head, &bare, true);
}

int stream_seal(const struct stream_home *home, struct ring *ring, const struct closing *closing,
		int *dropped_because)
{
	bool claimed_before = ring_checkpoint(ring)->stream_tid;
	int error = stream_move_in(home, ring);
	if (error)
		return error;
	const struct checkpoint *checkpoint = ring_checkpoint(ring);
	uint64_t size = checkpoint->file_size;
	ring->reserved_size = 0;
	int fd = open_events(home->directory, checkpoint->stream_tid, size);
	/* Paired with the owner's publishing store: the events before it are whole. */
	uint64_t head = state_head(ring->state);
	error = fd < 0 ? fd : write_ending(fd, ring, head, closing, claimed_before || size);
	if (fd >= 0 && dropped_because && is_out_of_room(error)) {
		*dropped_because = -error;
		error = write_shorter_ending(fd, ring, head, closing, error);
	}
	/* A continued stream is still valid without its newest life. */
	if (error && fd >= 0 && size)
		SYSTEM(ftruncate, fd, size);
	file_close(fd);
	if (!error)
		error = stream_write_json(home, ring, true);
	if (error)
		stream_abandon_if_empty(home, ring);
	return error;
}
