/* Moves a stream from its stand-in under OVNI_TMPDIR to the trace. */
#include "base/files.h"
#include "base/system.h"
#include "writer/ledger.h"
#include "writer/stream_parts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

void stream_remove_spill(const struct stream_home *home, const struct ring *ring)
{
	SYSTEM(unlinkat, home->spill_directory, NAME(ring->tid, EVENTS), 0);
	SYSTEM(unlinkat, home->spill_directory, NAME(ring->tid, ""), AT_REMOVEDIR);
}

static int cut_spill(int from, struct ring *ring, uint64_t size_limit)
{
	uint64_t size = ring_checkpoint(ring)->spill_size;
	if (SYSTEM(lseek, from, 0, SEEK_END) < (long)size)
		return -EIO;
	long bytes = SYSTEM(mmap, NULL, size, PROT_READ, MAP_PRIVATE, from, 0);
	if (bytes < 0)
		return (int)bytes;
	int error = ring_drop_spilled(ring, (const uint8_t *)bytes, size_limit, ERROR_RESERVE);
	SYSTEM(munmap, bytes, size);
	return error;
}

/* Many threads may come at once, each with more than its share; so they take turns. */
static int make_room(const struct stream_home *home, struct ring *ring, int from, int to)
{
	const struct checkpoint *checkpoint = ring_checkpoint(ring);
	int64_t size = (int64_t)checkpoint->spill_size, spare = reserve_spare(&home->reserve, to);
	bool is_covered = size <= spare / CONTENDERS ||
			  (size > spare && reserve_borrow(&home->reserve, home->directory,
							  (uint64_t)size, USE_LAP));
	struct ledger turn = {.fd = -1};
	int error = 0;
	if (!is_covered) {
		ledger_open(&turn, home->directory, true);
		spare = reserve_spare(&home->reserve, to);
		if (size > spare)
			error = cut_spill(from, ring, spare > 0 ? (uint64_t)spare : 0);
		checkpoint = ring_checkpoint(ring);
	}
	if (!error)
		error = stream_allocate(to, ring, checkpoint->file_size, checkpoint->spill_size, 0);
	ledger_close(&turn);
	return error;
}

int stream_move_in(const struct stream_home *home, struct ring *ring)
{
	int error = stream_claim(home, ring);
	struct checkpoint next = *ring_checkpoint(ring);
	if (error || !next.spill_size)
		return error;
	ring->reserved_size = 0;
	int from = stream_open_file(home->spill_directory, ring->tid, EVENTS, O_RDONLY);
	int to = from < 0 ? from
			  : stream_open_events(home->directory, next.stream_tid, next.file_size);
	error = to < 0 ? to : make_room(home, ring, from, to);
	next = *ring_checkpoint(ring);
	uint64_t skipped = next.file_size ? STREAM_HEADER_SIZE : 0,
		 size = next.spill_size - skipped;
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
	stream_remove_spill(home, ring);
	return 0;
}
