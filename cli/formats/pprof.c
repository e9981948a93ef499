/* pprof's profile.proto, compressed by gzip. The fields of a message may come in any order,
 * so each string, function and location is written when it is first needed. */
#include "cli/base/escape.h"
#include "cli/formats/call_paths.h"
#include "cli/formats/export.h"
#include "cli/formats/protobuf.h"

#include <errno.h>
#include <zlib.h>

/* Field numbers, by message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME_NS = 9,
	PROFILE_DURATION_NS = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
};
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE = 2, SAMPLE_LABEL = 3 };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

enum { WRITE_SIZE = 64 * 1024, GZIP_WINDOW_BITS = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };

enum label { LABEL_PROGRAM, LABEL_THREAD, LABEL_PHASE, LABEL_REGION, LABEL_COUNT };

/* A table's key. The labels are the replay's strings, or NULL. */
struct row_key {
	const struct call_path *path;
	const char *labels[LABEL_COUNT];
};

struct row {
	uint64_t count;
	/* Nanoseconds or bytes. Unsigned, so that the sums of a damaged trace wrap. */
	uint64_t weight;
};

struct pprof {
	struct export_job *job;
	struct call_paths paths;
	struct table rows;
	const struct call_path *unsampled;
	/* Of the program with the first sample or call. */
	const char *first_path;
	int64_t period_ns;

	z_stream gzip;
	/* Whole fields of the profile; and a sample and a location that are being built. */
	struct buffer out, sample, location;
	/* Ids by text, by path, by function and file, and by the location's own bytes. */
	struct table strings, mappings, functions, locations;
};

static void add_time(struct pprof *pprof, const struct call_path *path, const struct thread *thread,
		     struct moment moment, struct row time)
{
	const struct image *image = thread->process->image;
	struct row_key key = {path,
			      {image->program, thread->name, moment.mark,
			       moment.regions ? moment.regions->name : NULL}};
	struct row *row = table_object_bytes(&pprof->rows, &key, sizeof key, sizeof *row);
	row->count += time.count;
	row->weight += time.weight;
	if (!pprof->first_path && time.count)
		pprof->first_path = image->path;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct pprof *pprof = context;
	struct filter *filter = &pprof->job->filter;
	if (!export_counts_sample(pprof->job, sample) || !filter_sample(filter, sample))
		return;
	if (sample->user_ns)
		add_time(pprof, call_path_of_sample(&pprof->paths, &sample->site), sample->thread,
			 sample->moment, (struct row){1, (uint64_t)sample->user_ns});
	if (pprof->job->time == TIME_CPU)
		add_time(pprof, pprof->unsampled, sample->thread, sample->moment,
			 (struct row){
				 0, (uint64_t)(filter_spent_ns(filter, sample) - sample->user_ns)});
	pprof->period_ns = pprof->period_ns ?: sample->site.image->sample_period_ns;
}

static void on_call(void *context, const struct call *call)
{
	struct pprof *pprof = context;
	if (!call_is_work_of_library(call) || !filter_call(&pprof->job->filter, call))
		return;
	struct site site = site_of(call);
	add_time(pprof, call_path_of_call(&pprof->paths, &site), call->thread, call_moment(call),
		 (struct row){1, (uint64_t)call->self_ns});
}

static void add_holding(void *context, const struct site *site, int64_t bytes)
{
	struct pprof *pprof = context;
	struct row_key key = {call_path_of_sample(&pprof->paths, site), {site->image->program}};
	struct row *row = table_object_bytes(&pprof->rows, &key, sizeof key, sizeof *row);
	row->weight += (uint64_t)bytes;
	pprof->first_path = pprof->first_path ?: site->image->path;
}

static void compress_fields(struct pprof *pprof, int flush)
{
	z_stream *gzip = &pprof->gzip;
	gzip->next_in = pprof->out.bytes;
	gzip->avail_in = (uInt)pprof->out.size;
	do {
		uint8_t packed[WRITE_SIZE];
		gzip->next_out = packed;
		gzip->avail_out = sizeof packed;
		deflate(gzip, flush);
		fwrite(packed, 1, sizeof packed - gzip->avail_out, pprof->job->file);
	} while (!gzip->avail_out);
	pprof->out.size = 0;
}

/* Call it before the message that uses it begins. */
static uint64_t string_id(struct pprof *pprof, const char *text)
{
	bool is_new;
	uint64_t id = table_id_bytes(&pprof->strings, text, strlen(text), &is_new);
	if (is_new) {
		char *valid = escape_to_utf8(text, strlen(text));
		put_string(&pprof->out, PROFILE_STRING, valid);
		free(valid);
	}
	return id - 1;
}

/* ValueType, Label and Line each have two numbers, as fields 1 and 2. */
static void put_pair(struct buffer *to, uint64_t field, uint64_t first, uint64_t second)
{
	size_t message = begin_message(to, field);
	put_number(to, 1, first);
	put_number(to, 2, second);
	end_message(to, message);
}

static void put_value_type(struct pprof *pprof, uint64_t field, const char *type, const char *unit)
{
	uint64_t type_id = string_id(pprof, type), unit_id = string_id(pprof, unit);
	put_pair(&pprof->out, field, type_id, unit_id);
}

static uint64_t mapping_id(struct pprof *pprof, const char *path)
{
	bool is_new;
	uint64_t id = table_id_bytes(&pprof->mappings, path, strlen(path), &is_new);
	if (!is_new)
		return id;
	uint64_t file = string_id(pprof, path);
	size_t message = begin_message(&pprof->out, PROFILE_MAPPING);
	put_number(&pprof->out, MAPPING_ID, id);
	put_number(&pprof->out, MAPPING_FILE, file);
	/* It has all its names, so pprof looks for no file. */
	for (uint64_t field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		put_number(&pprof->out, field, 1);
	end_message(&pprof->out, message);
	return id;
}

static uint64_t function_id(struct pprof *pprof, const struct call_path *path)
{
	uint64_t key[] = {path->function->index, string_id(pprof, path->place->source ?: "")};
	bool is_new;
	uint64_t id = table_id_bytes(&pprof->functions, key, sizeof key, &is_new);
	if (!is_new)
		return id;
	uint64_t name = string_id(pprof, path->function->name);
	size_t message = begin_message(&pprof->out, PROFILE_FUNCTION);
	put_number(&pprof->out, FUNCTION_ID, id);
	put_number(&pprof->out, FUNCTION_NAME, name);
	put_number(&pprof->out, FUNCTION_FILE, key[1]);
	end_message(&pprof->out, message);
	return id;
}

/* A location is a frame with the functions that were inlined into it. Moves past those. */
static uint64_t location_id(struct pprof *pprof, const struct call_path **path)
{
	struct buffer *location = &pprof->location;
	location->size = 0;
	if ((*path)->function->module)
		put_number(location, LOCATION_MAPPING,
			   mapping_id(pprof, (*path)->function->module));
	for (bool is_inlined = true; is_inlined && *path; *path = (*path)->caller) {
		put_pair(location, LOCATION_LINE, function_id(pprof, *path),
			 (uint64_t)(*path)->place->line);
		is_inlined = (*path)->place->inlined_into;
	}
	bool is_new;
	uint64_t id = table_id_bytes(&pprof->locations, location->bytes, location->size, &is_new);
	if (!is_new)
		return id;
	put_number(location, LOCATION_ID, id);
	put_bytes(&pprof->out, PROFILE_LOCATION, location->bytes, location->size);
	return id;
}

static void put_sample(struct pprof *pprof, const struct row_key *key, const struct row *row)
{
	static const char *const label_names[LABEL_COUNT] = {"program", "thread", "phase",
							     "region"};
	struct buffer *sample = &pprof->sample;
	sample->size = 0;
	for (const struct call_path *path = key->path; path;)
		put_number(sample, SAMPLE_LOCATION, location_id(pprof, &path));
	if (!pprof->job->weighs_heap)
		put_number(sample, SAMPLE_VALUE, row->count);
	put_number(sample, SAMPLE_VALUE, row->weight);
	for (size_t i = 0; i < LABEL_COUNT; i++) {
		if (!key->labels[i] || !*key->labels[i])
			continue;
		uint64_t name = string_id(pprof, label_names[i]);
		put_pair(sample, SAMPLE_LABEL, name, string_id(pprof, key->labels[i]));
	}
	put_bytes(&pprof->out, PROFILE_SAMPLE, sample->bytes, sample->size);
}

static void put_value_types(struct pprof *pprof)
{
	enum export_time time = pprof->job->time;
	if (pprof->job->weighs_heap) {
		put_value_type(pprof, PROFILE_SAMPLE_TYPE, "inuse_space", "bytes");
		put_value_type(pprof, PROFILE_PERIOD_TYPE, "space", "bytes");
		return;
	}
	put_value_type(pprof, PROFILE_SAMPLE_TYPE, time == TIME_WAIT ? "calls" : "samples",
		       "count");
	put_value_type(pprof, PROFILE_SAMPLE_TYPE, export_time_names[time], "nanoseconds");
	put_value_type(pprof, PROFILE_PERIOD_TYPE, export_time_names[time], "nanoseconds");
}

static void write_profile(struct pprof *pprof, const struct replay *replay)
{
	if (deflateInit2(&pprof->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		die(NULL, "out of memory");
	string_id(pprof, "");
	put_value_types(pprof);
	put_number(&pprof->out, PROFILE_PERIOD, (uint64_t)pprof->period_ns);
	put_number(&pprof->out, PROFILE_TIME_NS, (uint64_t)export_wall_origin_ns(replay->trace));
	put_number(&pprof->out, PROFILE_DURATION_NS,
		   (uint64_t)span_ns(
			   span_common(filter_window(&pprof->job->filter),
				       (struct time_span){replay->start_ns, replay->end_ns})));
	/* pprof takes the first for the program. */
	if (pprof->first_path)
		mapping_id(pprof, pprof->first_path);
	TABLE_FOR_EACH (entry, &pprof->rows) {
		struct row_key key;
		memcpy(&key, entry->key, sizeof key);
		const struct row *row = entry->value;
		if ((int64_t)row->weight > 0 &&
		    (key.path != pprof->unsampled || replay->sample_count))
			put_sample(pprof, &key, row);
		if (pprof->out.size >= WRITE_SIZE)
			compress_fields(pprof, Z_NO_FLUSH);
	}
	compress_fields(pprof, Z_FINISH);
	deflateEnd(&pprof->gzip);
}

int pprof_export(struct export_job *job)
{
	if (job->time == TIME_DEFAULT && !job->weighs_heap)
		job->time = TIME_CPU;
	struct pprof pprof = {.job = job};
	pprof.unsampled = call_path_of_name(&pprof.paths, UNSAMPLED_FRAME);
	struct replay_hooks hooks = {.sample = on_sample,
				     .unsampled = on_sample,
				     .call_end = job->time == TIME_CPU ? NULL : on_call};
	if (job->weighs_heap)
		hooks = (struct replay_hooks){0};
	struct replay *replay = replay_run(job->trace, &hooks, &pprof);
	if (replay && job->weighs_heap)
		export_visit_heap(job, replay, add_holding, &pprof);
	if (replay) {
		export_finish(job, replay);
		write_profile(&pprof, replay);
	}
	int result = replay ? 0 : -EINVAL;
	replay_free(replay);
	call_paths_clear(&pprof.paths);
	table_clear(&pprof.rows, free);
	table_clear(&pprof.strings, NULL);
	table_clear(&pprof.mappings, NULL);
	table_clear(&pprof.functions, NULL);
	table_clear(&pprof.locations, NULL);
	free(pprof.out.bytes);
	free(pprof.sample.bytes);
	free(pprof.location.bytes);
	return result;
}
