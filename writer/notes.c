#include "writer/notes.h"

#include "writer/builder.h"
#include "writer/event.h"
#include "writer/files.h"
#include "writer/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { NOTES_SIZE_LIMIT = 1 << 30 };

/* A line is "<tid><edit><path>\t<value>\t". */
struct note {
	int64_t tid;
	enum json_edit edit;
	const char *path, *value;
};

int notes_add(int directory, int tid, enum json_edit edit, const char *path, const char *value)
{
	char start[16], tab[] = "\t";
	struct builder builder = BUILDER_ON(start);
	/* The leading break ends whatever a full disk has left of the line before. */
	builder_add(&builder, "\n%d%s", tid, (char[]){(char)edit, '\0'});
	struct iovec parts[] = {{start, builder.size},
				{(char *)path, strlen(path)},
				{tab, 1},
				{(char *)value, strlen(value)},
				{tab, 1}};
	int fd = file_open(directory, NOTES_NAME, O_WRONLY | O_CREAT | O_APPEND);
	if (fd < 0)
		return fd;
	/* The offset serves the test of the size limit; O_APPEND overrules it. */
	int error = file_write_parts(fd, (uint64_t)SYSTEM(lseek, fd, 0, SEEK_END), parts,
				     sizeof parts / sizeof *parts);
	file_close(fd);
	return error;
}

static int read_notes(int directory, struct json_text *notes)
{
	struct stat file = {0};
	int error = (int)SYSTEM(newfstatat, directory, NOTES_NAME, &file, AT_SYMLINK_NOFOLLOW);
	if (error)
		return error;
	if (!S_ISREG(file.st_mode) || file.st_size > NOTES_SIZE_LIMIT)
		return -EBADMSG;
	if (!json_text_reserve(notes, (size_t)file.st_size))
		return -ENOMEM;
	long size = file_read_text(directory, NOTES_NAME, notes->bytes, (size_t)file.st_size + 1);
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
	int result = read_notes(directory, &notes);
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

int notes_apply(int directory, int stream_tid, const char *metadata, struct json_text *noted)
{
	struct json_text notes = {0}, scratch = {0};
	struct note note;
	*noted = (struct json_text){0};
	int error = read_notes(directory, &notes);
	if (!error)
		json_text_add_string(noted, metadata);
	for (char *at = notes.bytes; !error && !noted->failed && next_note(&at, &note);)
		if ((note.tid == NOTE_FOR_ALL || note.tid == stream_tid % ALIAS_STEP) &&
		    is_sound(&note, &scratch))
			json_text_edit(noted, note.edit, note.path, note.value);
	error = noted->failed || scratch.failed ? -ENOMEM : error;
	json_text_free(&notes);
	json_text_free(&scratch);
	return error;
}
