#include "writer/stream.h"

#include "writer/files.h"
#include "writer/notes.h"
#include "writer/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define EVENTS "/stream.obs"
#define METADATA "/stream.json"
#define NAME(tid, suffix) stream_name((char[STREAM_NAME_SIZE]){0}, tid, suffix)

enum { RESERVE_AHEAD_LIMIT = 4 << 20 };

const char *stream_name(char name[static STREAM_NAME_SIZE], int tid, const char *suffix)
{
	struct builder builder = builder_on(name, STREAM_NAME_SIZE);
	builder_add(&builder, "thread.%d%s", tid, suffix);
	return name;
}

static int open_in_stream(int directory, int tid, const char *file, int flags)
{
	if (!file_policy.distrusts_directories)
		return file_open(directory, NAME(tid, file), flags);
	/* In two steps, so that neither part of the name can be a symlink. */
	int stream = file_open_directory(directory, NAME(tid, ""));
	if (stream < 0)
		return stream;
	int fd = file_open(stream, file + 1, flags);
	file_close(stream);
	return fd;
}

/* The size of a finished stream that ended by `clock_ns`, else 0. */
static uint64_t size_if_ended(int directory, int tid, uint64_t clock_ns)
{
	int fd = open_in_stream(directory, tid, EVENTS, O_RDONLY);
	if (fd < 0)
		return 0;
	uint8_t last[EVENT_HEADER_SIZE] = {0};
	long size = SYSTEM(lseek, fd, 0, SEEK_END);
	SYSTEM(pread64, fd, last, sizeof last, size - EVENT_HEADER_SIZE);
	file_close(fd);
	bool ended = load_u32(last) == EVENT_HEAD(EVENT_THREAD_END, 0);
	return ended && event_clock(last) <= clock_ns ? (uint64_t)size : 0;
}

int stream_locate(int directory, const struct ring *ring, bool may_continue, int32_t *stream_tid,
		  uint64_t *file_size)
{
	for (int64_t tid = ring->tid; tid <= INT32_MAX; tid += ALIAS_STEP) {
		char start[METADATA_FINISHED_OFFSET + 2] = "";
		*stream_tid = (int32_t)tid;
		*file_size = 0;
		int stream = file_open_directory(directory, NAME(*stream_tid, ""));
		long length = stream < 0
				      ? stream
				      : file_read_text(stream, &METADATA[1], start, sizeof start);
		file_close(stream);
		if (length == -ENOENT)
			return 0;
		if (length < 0 && length != -EACCES && length != -ENOTDIR && length != -ELOOP)
			return (int)length;
		if (may_continue && !strcmp(start, METADATA_START "1") &&
		    (*file_size = size_if_ended(directory, *stream_tid, ring->start_ns)))
			return 0;
	}
	return -EEXIST;
}

static int claim_stream(const struct stream_home *home, struct ring *ring)
{
	struct checkpoint next = *ring_checkpoint(ring);
	if (next.stream_tid)
		return 0;
	next.stream_tid = ring->tid;
	int error = file_make_directory(home->directory, NAME(ring->tid, ""));
	if (error == -EEXIST) {
		error = stream_locate(home->directory, ring, true, &next.stream_tid,
				      &next.file_size);
		if (!error)
			error = file_make_directory(home->directory, NAME(next.stream_tid, ""));
	}
	if (error && error != -EEXIST)
		return error;
	ring->closed_on_disk = next.file_size > 0;
	ring_commit_checkpoint(ring, &next);
	return 0;
}

/* Half a stream would make the emulator refuse all the others. */
static void abandon_if_empty(const struct stream_home *home, struct ring *ring)
{
	struct checkpoint next = *ring_checkpoint(ring);
	if (!next.stream_tid || next.file_size)
		return;
	int stream = file_open_directory(home->directory, NAME(next.stream_tid, ""));
	if (stream >= 0) {
		SYSTEM(unlinkat, stream, &METADATA[1], 0);
		SYSTEM(unlinkat, stream, &EVENTS[1], 0);
		file_close(stream);
		SYSTEM(unlinkat, home->directory, NAME(next.stream_tid, ""), AT_REMOVEDIR);
	}
	ring->metadata_version = 0;
	ring->reserved_size = 0;
	ring->closed_on_disk = false;
	next.stream_tid = 0;
	ring_commit_checkpoint(ring, &next);
}

/* Frees the text. */
static int write_noted(int fd, struct json_text *noted, int error)
{
	for (long old_size = SYSTEM(lseek, fd, 0, SEEK_END);
	     !error && !noted->failed && (long)noted->size < old_size;)
		json_text_add_string(noted, " ");
	if (!error)
		error = noted->failed ? -ENOMEM : file_write(fd, 0, noted->bytes, noted->size);
	json_text_free(noted);
	return error;
}

static int write_whole_metadata(int fd, const struct stream_home *home, int stream_tid,
				bool finished)
{
	char text[METADATA_SIZE_LIMIT];
	struct builder json = BUILDER_ON(text);
	metadata_format(&json, home->identity, stream_tid, finished);
	struct json_text noted;
	int error = json.cut ? -EOVERFLOW : notes_apply(home->directory, stream_tid, text, &noted);
	if (error != -ENOENT)
		return json.cut ? error : write_noted(fd, &noted, error);
	/* Spaces cover the end of an older text: truncating costs twice as much. */
	long old_size = SYSTEM(lseek, fd, 0, SEEK_END);
	while ((long)json.size < old_size && !json.cut)
		builder_add(&json, " ");
	return json.cut ? -EOVERFLOW : file_write(fd, 0, text, json.size);
}

static int write_metadata(const struct stream_home *home, struct ring *ring, bool finished)
{
	int tid = ring_checkpoint(ring)->stream_tid;
	bool current = ring->metadata_version == home->identity->version;
	if (current && !finished && !ring->closed_on_disk)
		return 0;
	int fd = open_in_stream(home->directory, tid, METADATA, O_WRONLY | (current ? 0 : O_CREAT));
	if (fd < 0)
		return fd;
	int error = current ? file_write(fd, METADATA_FINISHED_OFFSET, finished ? "1" : "0", 1)
			    : write_whole_metadata(fd, home, tid, finished);
	file_close(fd);
	if (error)
		return error;
	ring->metadata_version = home->identity->version;
	ring->closed_on_disk = finished;
	return 0;
}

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
	return open_in_stream(directory, tid, EVENTS, O_WRONLY | (size ? 0 : O_CREAT));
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
	bool spills = home->spill_directory >= 0 && !ring_checkpoint(ring)->stream_tid;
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
	} else if (!error && !(error = write_metadata(home, ring, false))) {
		error = write_lap(home->directory, next.stream_tid, ring, &next.file_size);
	}
	if (error)
		abandon_if_empty(home, ring);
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
	int error = claim_stream(home, ring);
	struct checkpoint next = *ring_checkpoint(ring);
	if (error || !next.spill_size)
		return error;
	ring->reserved_size = 0;
	uint64_t skipped = next.file_size ? STREAM_HEADER_SIZE : 0,
		 size = next.spill_size - skipped;
	int from = open_in_stream(home->spill_directory, ring->tid, EVENTS, O_RDONLY);
	int to = from < 0 ? from : open_events(home->directory, next.stream_tid, next.file_size);
	error = to < 0 ? to : reserve(to, ring, next.file_size, size);
	if (!error && !(error = write_metadata(home, ring, false)))
		error = file_copy(to, next.file_size, from, skipped, size);
	file_close(from);
	file_close(to);
	if (error) {
		abandon_if_empty(home, ring);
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
		error = write_metadata(home, ring, true);
	if (error)
		abandon_if_empty(home, ring);
	return error;
}

int stream_unseal(const struct stream_home *home, struct ring *ring)
{
	return ring->closed_on_disk ? write_metadata(home, ring, false) : 0;
}

void stream_update_finished(const struct stream_home *home, int stream_tid)
{
	char start[METADATA_FINISHED_OFFSET + 2];
	file_read_text(home->directory, NAME(stream_tid, METADATA), start, sizeof start);
	int fd = strcmp(start, METADATA_START "1")
			 ? -1
			 : open_in_stream(home->directory, stream_tid, METADATA, O_WRONLY);
	if (fd >= 0)
		write_whole_metadata(fd, home, stream_tid, true);
	file_close(fd);
}

void stream_bequeath(const struct stream_home *home, const struct ring *ring)
{
	int tid = ring_checkpoint(ring)->stream_tid;
	notes_bequeath(home->directory, ring->tid);
	/* Without a stream yet, it may continue that of the image before. */
	int stream = file_open_directory(home->directory, NAME(tid ? tid : ring->tid, ""));
	if (stream < 0)
		return;
	file_bequeath(stream, &EVENTS[1]);
	file_bequeath(stream, &METADATA[1]);
	file_bequeath(stream, "");
	file_close(stream);
}
