#include "writer/notes.h"

#include "base/builder.h"
#include "base/files.h"
#include "base/system.h"
#include "writer/format/event.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define NAME(tid) notes_name((char[NAME_SIZE]){0}, tid)

enum { NAME_SIZE = 24, NOTES_SIZE_LIMIT = 1 << 30 };

static atomic_bool are_absent;

static const char *notes_name(char name[static NAME_SIZE], int tid)
{
	struct builder builder = builder_on(name, NAME_SIZE);
	builder_add(&builder, tid == NOTE_FOR_ALL ? "notes" : "notes.%d", tid);
	return name;
}

void notes_begin(int directory, bool is_new)
{
	are_absent = is_new || SYSTEM(faccessat, directory, NAME(NOTE_FOR_ALL), F_OK) == -ENOENT;
}

void notes_bequeath(int directory, int tid)
{
	file_bequeath(directory, NAME(NOTE_FOR_ALL));
	file_bequeath(directory, NAME(tid));
}

/* A line is "<tid><edit><path>\t<value>\t". */
int notes_add_together(int directory, const struct note *notes, size_t count)
{
	char starts[NOTES_TOGETHER_LIMIT][16], tab[] = "\t";
	struct iovec parts[NOTES_TOGETHER_LIMIT * 5], *part = parts;
	for (size_t i = 0; i < count; i++) {
		const struct note *note = &notes[i];
		struct builder start = BUILDER_ON(starts[i]);
		/* The leading break ends whatever a full disk has left of the line before. */
		builder_add(&start, "\n%D%s", note->tid, (char[]){(char)note->edit, '\0'});
		*part++ = (struct iovec){starts[i], start.size};
		*part++ = (struct iovec){(char *)note->path, strlen(note->path)};
		*part++ = (struct iovec){tab, 1};
		*part++ = (struct iovec){(char *)note->value, strlen(note->value)};
		*part++ = (struct iovec){tab, 1};
	}
	are_absent = false;
	int fd = file_open(directory, NAME((int)notes->tid), O_WRONLY | O_CREAT | O_APPEND);
	if (fd < 0)
		return fd;
	/* The offset serves the test of the size limit; O_APPEND overrules it. */
	int error = file_write_parts(fd, (uint64_t)SYSTEM(lseek, fd, 0, SEEK_END), parts,
				     (size_t)(part - parts));
	file_close(fd);
	return error;
}

int notes_add(int directory, int tid, enum json_edit edit, const char *path, const char *value)
{
	return notes_add_together(directory, &(struct note){tid, edit, path, value}, 1);
}

static int read_notes(int directory, int tid, struct json_text *notes)
{
	struct stat file = {0};
	if (are_absent)
		return -ENOENT;
	int error = (int)SYSTEM(newfstatat, directory, NAME(tid), &file, AT_SYMLINK_NOFOLLOW);
	if (error)
		return error;
	if (!S_ISREG(file.st_mode) || file.st_size > NOTES_SIZE_LIMIT)
		return -EBADMSG;
	if (!json_text_reserve(notes, (size_t)file.st_size))
		return -ENOMEM;
	long size = file_read_text(directory, NAME(tid), notes->bytes, (size_t)file.st_size + 1);
	return size < 0 ? (int)size : 0;
}

/* Cuts the field at `*at` off at its tab. NULL if the line ends first. */
static char *take_field(char **at)
{
	char *field = *at;
	while ((unsigned char)**at >= ' ')
		++*at;
	if (**at != '\t')
		return NULL;
	*(*at)++ = '\0';
	return field;
}

/* Passes over lines that are not whole. */
static bool next_note(char **at, struct note *note)
{
	while (**at) {
		if (*(*at)++ != '\n')
			continue;
		note->tid = digits_read((const char **)at);
		note->edit = (unsigned char)**at;
		if (note->edit != JSON_SET && note->edit != JSON_APPEND &&
		    note->edit != JSON_REMOVE)
			continue;
		++*at;
		if ((note->path = take_field(at)) && (note->value = take_field(at)))
			return true;
	}
	return false;
}

int notes_mention(int directory, const char *path)
{
	struct json_text notes = {0};
	struct note note;
	int result = read_notes(directory, NOTE_FOR_ALL, &notes);
	for (char *at = notes.bytes; result == 0 && next_note(&at, &note);)
		result = !strcmp(note.path, path);
	json_text_free(&notes);
	return result;
}

bool notes_path_is_reserved(const char *path)
{
	static const char reserved[][16] = {"version", "ovni.finished", "ovni.part", "ovnitrace"};
	for (size_t i = 0; i < sizeof reserved / sizeof *reserved; i++) {
		size_t length = strlen(reserved[i]);
		if (!strncmp(path, reserved[i], length) && (!path[length] || path[length] == '.'))
			return true;
	}
	return !strcmp(path, "ovni");
}

/* The file is untrusted input to whoever seals from outside. */
static bool is_sound(const struct note *note, struct json_text *scratch)
{
	scratch->size = 0;
	json_text_add_string(scratch, "\"");
	for (const char *at = note->path; *at; at++)
		json_text_add(scratch, *at == '.' ? " " : at, 1);
	json_text_add_string(scratch, "\"");
	const char *end = json_text_skip(note->value);
	return !scratch->failed &&
	       json_text_skip(scratch->bytes) == scratch->bytes + scratch->size &&
	       !notes_path_is_reserved(note->path) && (note->edit == JSON_REMOVE || (end && !*end));
}

/* An edit scans the whole text, so a run of appends to one list is made as one. */
struct run {
	const char *path;
	struct json_text values;
};

static void end_run(struct run *run, struct json_text *noted)
{
	noted->failed |= run->values.failed;
	if (run->values.size && !noted->failed)
		json_text_edit(noted, JSON_APPEND, run->path, run->values.bytes);
	run->values.size = 0;
}

static void apply(char *notes, int tid, struct json_text *noted)
{
	struct json_text scratch = {0};
	struct run run = {.path = ""};
	for (struct note note; !noted->failed && next_note(&notes, &note);) {
		if ((note.tid != NOTE_FOR_ALL && note.tid != tid) || !is_sound(&note, &scratch))
			continue;
		if (note.edit != JSON_APPEND || strcmp(note.path, run.path) != 0)
			end_run(&run, noted);
		if (note.edit == JSON_APPEND) {
			run.path = note.path;
			json_text_add(&run.values, ",", run.values.size > 0);
			json_text_add_string(&run.values, note.value);
		} else {
			json_text_edit(noted, note.edit, note.path, note.value);
		}
	}
	end_run(&run, noted);
	noted->failed |= scratch.failed;
	json_text_free(&run.values);
	json_text_free(&scratch);
}

int notes_apply(int directory, int stream_tid, const char *metadata, struct json_text *noted)
{
	struct json_text notes = {0};
	int tid = stream_tid % ALIAS_STEP, error = read_notes(directory, NOTE_FOR_ALL, &notes);
	*noted = (struct json_text){0};
	if (!error) {
		json_text_add_string(noted, metadata);
		apply(notes.bytes, tid, noted);
		error = read_notes(directory, tid, &notes);
		if (!error)
			apply(notes.bytes, tid, noted);
		error = noted->failed ? -ENOMEM : error == -ENOENT ? 0 : error;
	}
	json_text_free(&notes);
	return error;
}
