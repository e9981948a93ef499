/* A stream's directory: finding, making and giving up the one that a ring drains to. */
#include "base/files.h"
#include "base/system.h"
#include "writer/notes.h"
#include "writer/stream_parts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

const char *stream_name(char name[static STREAM_NAME_SIZE], int tid, const char *suffix)
{
	struct builder builder = builder_on(name, STREAM_NAME_SIZE);
	builder_add(&builder, "thread.%d%s", tid, suffix);
	return name;
}

int stream_open_file(int directory, int tid, const char *file, int flags)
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
	int fd = stream_open_file(directory, tid, EVENTS, O_RDONLY);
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

int stream_claim(const struct stream_home *home, struct ring *ring)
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

void stream_abandon_if_empty(const struct stream_home *home, struct ring *ring)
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
