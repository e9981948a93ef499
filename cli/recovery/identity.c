/* Completes stream.json. libovni writes a thread's ids as it starts, and the
 * models, marks, CPUs and rank only as it ends. */
#include "base/files.h"
#include "cli/base/memory.h"
#include "cli/recovery/repair.h"
#include "cli/trace/models/models.h"
#include "cli/validity/metadata_file.h"
#include "writer/format/metadata.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* In path order, a stream's siblings stand around it. */
enum { SIBLING_REACH = 8 };

static const char *path_part(const char *path, const char *prefix)
{
	const char *found = NULL;
	for (const char *at = path; (at = strstr(at, prefix)); at++)
		if (at == path || at[-1] == '/')
			found = at + strlen(prefix);
	return found;
}

int path_id(const char *path, const char *prefix)
{
	const char *digits = path_part(path, prefix);
	long id = digits ? strtol(digits, NULL, 10) : 0;
	return id > 0 && id <= INT_MAX ? (int)id : 0;
}

char *path_loom(const char *path)
{
	const char *name = path_part(path, "loom.");
	return name ? copy_bytes(name, strcspn(name, "/")) : NULL;
}

/* Sets `is_refused`, unless NULL, if the stock tools cannot read it. */
static cJSON *read_metadata(int directory_fd, bool *is_refused)
{
	struct stat status;
	if (fstatat(directory_fd, METADATA_NAME, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(status.st_mode) || status.st_size > TEXT_FILE_LIMIT)
		return NULL;
	char *text = allocate((size_t)status.st_size + 1);
	file_read_text(directory_fd, METADATA_NAME, text, (size_t)status.st_size + 1);
	cJSON *metadata = metadata_from_text(text, (size_t)status.st_size, NULL);
	if (is_refused)
		*is_refused = !metadata_is_sound(text);
	free(text);
	if (cJSON_IsObject(metadata))
		return metadata;
	cJSON_Delete(metadata);
	return NULL;
}

static cJSON *from_sibling(const struct system *system, const struct stream *stream)
{
	const char *own = stream->relative_directory, *slash = strrchr(own, '/');
	size_t length = slash ? (size_t)(slash + 1 - own) : 0;
	size_t index = stream->index > SIBLING_REACH ? stream->index - SIBLING_REACH : 0;
	cJSON *metadata = NULL;
	for (; !metadata && index < system->trace.stream_count &&
	       index <= stream->index + SIBLING_REACH;
	     index++) {
		const char *other = system->trace.streams[index].relative_directory;
		if (strncmp(own, other, length) != 0 || strchr(other + length, '/'))
			continue;
		int fd = open_beneath(system->trace.directory, other);
		metadata = fd < 0 ? NULL : read_metadata(fd, NULL);
		file_close(fd);
	}
	return metadata;
}

/* Only ovnitrace follows a thread's start with a record. */
static bool starts_with_record(int directory_fd)
{
	enum { START_SIZE = EVENT_HEADER_SIZE + 16 };
	char head[STREAM_HEADER_SIZE + START_SIZE + JUMBO_HEADER_SIZE + 1] = "";
	file_read_text(directory_fd, EVENTS_NAME, head, sizeof head);
	const uint8_t *event = (const uint8_t *)head + STREAM_HEADER_SIZE;
	if (event_mcv(event) == EVENT_THREAD_START)
		event += START_SIZE;
	return event_mcv(event) == EVENT_RECORD && event_size(event) > EVENT_HEADER_SIZE;
}

static cJSON *from_path(const struct stream *stream, int directory_fd, int tid)
{
	char *loom = path_loom(stream->directory);
	int pid = path_id(stream->directory, "proc.");
	cJSON *metadata = NULL;
	if (loom && pid) {
		struct identity identity = {.pid = pid, .stream_pid = pid, .rank = -1};
		char text[METADATA_SIZE_LIMIT];
		struct builder json = BUILDER_ON(text);
		metadata_format(&json, &identity, tid, true);
		metadata = cJSON_Parse(text);
		metadata_set(metadata, "ovni.loom", cJSON_CreateString(loom));
		cJSON *ovni = metadata_item(metadata, "ovni");
		/* These would contradict what another stream may say. */
		cJSON_DeleteItemFromObject(ovni, "loom_cpus");
		if (!starts_with_record(directory_fd)) {
			cJSON_DeleteItemFromObject(ovni, "mark");
			cJSON_DeleteItemFromObject(metadata, "ovnitrace");
		}
	}
	free(loom);
	return metadata;
}

cJSON *identity_load(const struct system *system, const struct stream *stream, int directory_fd,
		     bool *is_changed, bool *needs_printing)
{
	cJSON *metadata = read_metadata(directory_fd, needs_printing);
	if (needs_printing)
		*needs_printing =
			metadata && *needs_printing && metadata_is_mended_by_printing(metadata);
	const char *part = metadata_string(metadata, "ovni.part");
	*is_changed = !metadata || (part && strcmp(part, "thread") == 0 &&
				    metadata_integer(metadata, "ovni.finished") != 1);
	if (!*is_changed)
		return metadata;
	if (!metadata) {
		int tid = path_id(stream->directory, "thread.");
		if (!tid || !((metadata = from_sibling(system, stream)) ||
			      (metadata = from_path(stream, directory_fd, tid))))
			return NULL;
		metadata_set(metadata, "ovni.tid", cJSON_CreateNumber(tid));
	}
	metadata_set(metadata, "ovni.finished", cJSON_CreateNumber(1));
	if (!metadata_item(metadata, "ovni.require"))
		metadata_set(metadata, "ovni.require.ovni",
			     cJSON_CreateString(model_find('O')->version));
	return metadata;
}

void identity_declare(cJSON *metadata, const struct declarations *declared,
		      const struct declarations *used)
{
	char key[64], title[16];
	for (const struct model_info *model = model_table; model < model_table + model_count;
	     model++) {
		snprintf(key, sizeof key, "ovni.require.%s", model->name);
		if (used->models[(uint8_t)model->letter] &&
		    !declared->models[(uint8_t)model->letter])
			metadata_set(metadata, key, cJSON_CreateString(model->version));
	}
	for (int type = 0; type < MARK_TYPE_LIMIT; type++) {
		if (used->marks[type] == declared->marks[type])
			continue;
		snprintf(key, sizeof key, "ovni.mark.%d", type);
		snprintf(title, sizeof title, "Mark %d", type);
		cJSON *mark = cJSON_CreateObject();
		cJSON_AddStringToObject(mark, "title", title);
		cJSON_AddStringToObject(mark, "chan_type",
					used->marks[type] == MARK_STACK ? "stack" : "single");
		metadata_set(metadata, key, mark);
	}
}

void identity_list_cpus(cJSON *metadata, const struct system_loom *loom, int count)
{
	/* By index, the phyid plus one. */
	uint64_t *known = allocate_array(count, sizeof *known), spare = 0;
	TABLE_FOR_EACH (entry, &loom->cpus) {
		if ((size_t)entry->value <= (size_t)count)
			known[(size_t)entry->value - 1] = entry->number + 1;
	}
	cJSON *cpus = cJSON_CreateArray();
	for (int index = 0; index < count; index++) {
		while (!known[index] && table_get(&loom->cpus, spare))
			spare++;
		cJSON *cpu = cJSON_CreateObject();
		cJSON_AddNumberToObject(cpu, "index", index);
		cJSON_AddNumberToObject(cpu, "phyid",
					(double)(known[index] ? known[index] - 1 : spare++));
		cJSON_AddItemToArray(cpus, cpu);
	}
	free(known);
	metadata_set(metadata, "ovni.loom_cpus", cpus);
}
