/* What a process's stream.json files hold beyond the template (metadata.h): a
 * libovni program's metadata, and the CPUs and models that its streams use.
 *
 * Notes are edits, one a line, in files of the process's directory: `notes` for all
 * streams, and after it `notes.<tid>` for one. Each is there before the first event
 * that needs it, and so outlives a kill or an exec. Most processes have none; one
 * that has any has `notes`. All of these return negative errnos. */
#pragma once

#include "base/json_text.h"

#include <stdint.h>

enum { NOTE_FOR_ALL = 0, NOTES_TOGETHER_LIMIT = 3 };

struct note {
	int64_t tid;
	enum json_edit edit;
	const char *path, *value;
};

/* In a traced process that has entered its directory: saves each stream the search
 * for notes, until there is one. */
void notes_begin(int directory, bool is_new);

/* Gives the notes that the thread's stream needs to the heir (files.h). */
void notes_bequeath(int directory, int tid);

/* `value` has no line break. It reaches a stream.json when that is next written whole. */
int notes_add(int directory, int tid, enum json_edit edit, const char *path, const char *value);

/* The same for notes of one tid, in one write, which a kill does not divide. */
int notes_add_together(int directory, const struct note *notes, size_t count);

/* 1 if a note for all edits `path`, 0 if none does, -ENOENT if there are no notes. */
int notes_mention(int directory, const char *path);

/* Fills `noted` with `metadata` as the stream's notes change it; the caller frees
 * it. Returns -ENOENT if there are no notes. */
int notes_apply(int directory, int stream_tid, const char *metadata, struct json_text *noted);

/* Whether `path` is one that only the tracer may write. */
bool notes_path_is_reserved(const char *path);
