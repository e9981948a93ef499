#include "cli/base/json.h"
#include "cli/base/memory.h"
#include "cli/formats/ovni/ovni.h"
#include "cli/formats/spool.h"
#include "cli/trace/members.h"
#include "cli/trace/walk.h"

#include <unistd.h>

struct stored_text {
	off_t start;
	size_t size;
};

enum scope { OF_TRACE, OF_LOOM, OF_PROCESS, SCOPE_COUNT };

/* What any one stream may say for all in its scope. */
static const struct {
	const char *path;
	enum scope scope;
} shared_keys[] = {{"ovni.mark", OF_TRACE},	{"ovni.require", OF_TRACE},
		   {"ovni.loom_cpus", OF_LOOM}, {"ovni.app_id", OF_PROCESS},
		   {"ovni.rank", OF_PROCESS},	{"ovni.nranks", OF_PROCESS}};

int ovni_keep_text(void *context, struct stream *stream, const cJSON *metadata)
{
	struct stream_texts *texts = context;
	char *text = json_to_exact_text(metadata, false);
	struct stored_text *stored =
		table_object_bytes(&texts->places, stream->relative_directory,
				   strlen(stream->relative_directory), sizeof *stored);
	*stored = (struct stored_text){texts->size, strlen(text)};
	scratch_check(texts->destination, write(texts->fd, text, stored->size), stored->size);
	texts->size += (off_t)stored->size;
	free(text);
	return 0;
}

static cJSON *load(const struct stream_texts *texts, const struct stream *stream)
{
	const struct stored_text *stored = table_get_bytes(
		&texts->places, stream->relative_directory, strlen(stream->relative_directory));
	char *text = allocate(stored->size + 1);
	scratch_check(texts->destination, pread(texts->fd, text, stored->size, stored->start),
		      stored->size);
	cJSON *metadata = cJSON_Parse(text);
	free(text);
	return metadata;
}

static bool has_member(const cJSON *array, const cJSON *wanted)
{
	for (const cJSON *member = array->child; member; member = member->next)
		if (cJSON_Compare(member, wanted, true))
			return true;
	return false;
}

/* Adds what `to` lacks. */
static void unite(cJSON *to, const cJSON *from)
{
	for (const cJSON *item = from->child; item; item = item->next) {
		if (cJSON_IsArray(to) && !has_member(to, item))
			cJSON_AddItemToArray(to, cJSON_Duplicate(item, true));
		if (!cJSON_IsObject(to) || !item->string)
			continue;
		cJSON *own = cJSON_GetObjectItemCaseSensitive(to, item->string);
		if (own)
			unite(own, item);
		else
			cJSON_AddItemToObject(to, item->string, cJSON_Duplicate(item, true));
	}
}

static void **legacy_of(struct table legacies[], enum scope scope, const struct stream *stream)
{
	struct process_key key = stream_process_key(stream);
	key.loom = scope == OF_TRACE ? 0 : key.loom;
	key.pid = scope == OF_PROCESS ? key.pid : 0;
	return table_slot_bytes(&legacies[scope], &key, sizeof key);
}

/* Each process repeats the labels of the calls, and uniting them is slow. */
static bool is_new(struct table *seen, const cJSON *value)
{
	bool is_first;
	char *text = json_to_exact_text(value, false);
	table_id_bytes(seen, text, strlen(text), &is_first);
	free(text);
	return is_first;
}

static void bequeath(struct table legacies[], struct table *seen, const struct stream *stream,
		     const cJSON *metadata)
{
	for (size_t i = 0; i < sizeof shared_keys / sizeof *shared_keys; i++) {
		const cJSON *value = metadata_item(metadata, shared_keys[i].path);
		if (!value || (shared_keys[i].scope == OF_TRACE && !is_new(seen, value)))
			continue;
		void **legacy = legacy_of(legacies, shared_keys[i].scope, stream);
		*legacy = *legacy ?: cJSON_CreateObject();
		cJSON *known = metadata_item(*legacy, shared_keys[i].path);
		if (known)
			unite(known, value);
		else
			metadata_set(*legacy, shared_keys[i].path, cJSON_Duplicate(value, true));
	}
}

static void inherit(struct table legacies[], const struct stream *stream, cJSON *metadata)
{
	for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
		void **legacy = legacy_of(legacies, scope, stream);
		if (*legacy)
			unite(metadata, *legacy);
		cJSON_Delete(*legacy);
		*legacy = NULL;
	}
}

static void write_text(struct destination *destination, const struct stream *stream,
		       cJSON *metadata)
{
	/* It would promise our records. */
	cJSON_DeleteItemFromObjectCaseSensitive(metadata, "ovnitrace");
	if (stream->from_ring)
		metadata_set(metadata, "ovni.finished", cJSON_CreateNumber(1));
	char *name = path_join(stream->relative_directory, METADATA_NAME);
	char *text = json_to_exact_text(metadata, true);
	destination_append(destination, name, text, strlen(text));
	free(text);
	free(name);
}

static void delete_json(void *value)
{
	cJSON_Delete(value);
}

void ovni_write_texts(const struct stream_texts *texts, const struct trace *trace,
		      const bool *is_kept)
{
	struct table legacies[SCOPE_COUNT] = {0}, seen = {0};
	for (size_t i = 0; i < trace->stream_count; i++) {
		cJSON *metadata = is_kept[i] ? NULL : load(texts, &trace->streams[i]);
		if (metadata)
			bequeath(legacies, &seen, &trace->streams[i], metadata);
		cJSON_Delete(metadata);
	}
	for (size_t i = 0; i < trace->stream_count; i++) {
		if (!is_kept[i])
			continue;
		cJSON *metadata = load(texts, &trace->streams[i]);
		if (trace->streams[i].is_thread)
			inherit(legacies, &trace->streams[i], metadata);
		write_text(texts->destination, &trace->streams[i], metadata);
		cJSON_Delete(metadata);
	}
	for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
		table_clear(&legacies[scope], delete_json);
	table_clear(&seen, NULL);
}
