/* Keeps a stream's stream.json in step with its ring and its process. */
#include "base/files.h"
#include "base/system.h"
#include "writer/notes.h"
#include "writer/stream_parts.h"

#include <errno.h>
#include <fcntl.h>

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
	if (json.cut)
		return -EOVERFLOW;
	struct json_text noted;
	int error = notes_apply(home->directory, stream_tid, text, &noted);
	if (error != -ENOENT)
		return write_noted(fd, &noted, error);
	/* Spaces cover the end of an older text: truncating costs twice as much. */
	long old_size = SYSTEM(lseek, fd, 0, SEEK_END);
	while ((long)json.size < old_size && !json.cut)
		builder_add(&json, " ");
	return json.cut ? -EOVERFLOW : file_write(fd, 0, text, json.size);
}

int stream_write_json(const struct stream_home *home, struct ring *ring, bool finished)
{
	int tid = ring_checkpoint(ring)->stream_tid;
	bool current = ring->metadata_version == home->identity->version;
	if (current && !finished && !ring->closed_on_disk)
		return 0;
	int fd = stream_open_file(home->directory, tid, METADATA,
				  O_WRONLY | (current ? 0 : O_CREAT));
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

int stream_unseal(const struct stream_home *home, struct ring *ring)
{
	return ring->closed_on_disk ? stream_write_json(home, ring, false) : 0;
}

void stream_update_finished(const struct stream_home *home, int stream_tid)
{
	char start[METADATA_FINISHED_OFFSET + 2];
	file_read_text(home->directory, NAME(stream_tid, METADATA), start, sizeof start);
	int fd = strcmp(start, METADATA_START "1")
			 ? -1
			 : stream_open_file(home->directory, stream_tid, METADATA, O_WRONLY);
	if (fd >= 0)
		write_whole_metadata(fd, home, stream_tid, true);
	file_close(fd);
}
