/* The OTF2 export. The library holds a descriptor and megabytes for each thread
 * that it is writing, so a thread's events wait in a spool until its end. */
#include "cli/base/escape.h"
#include "cli/formats/otf2/mpi.h"
#include "cli/formats/otf2/samples.h"
#include "cli/formats/spool.h"
#include "cli/formats/timeline.h"
#include "writer/format/loom.h"

enum step_kind {
	STEP_ATTRIBUTE,
	STEP_ENTER,
	STEP_LEAVE,
	STEP_NOTE,
	STEP_SAMPLE,
	STEP_CONTEXT,
	STEP_MPI
};
enum { PARAMETER_NOTE, PARAMETER_SAMPLE };

/* Attributes come before their event. A struct mpi_step follows STEP_MPI. */
struct step {
	/* The type of a STEP_CONTEXT is its unwind distance. */
	uint16_t kind, type;
	/* An attribute, region, string or calling context. */
	uint32_t reference;
	/* An attribute's value, or an event's time. */
	uint64_t number;
};

struct location {
	struct spool_stream steps;
	uint64_t event_count;
	int64_t last_ns;
	const struct call_path *last_path;
};

struct otf2 {
	struct spool *spool;
	OTF2_Archive *archive;
	struct otf2_definitions definitions;
	/* NULL if there are no communication events. */
	struct otf2_mpi *mpi;
	OTF2_AttributeList *attributes;
	/* References plus one, by key. */
	uint32_t attribute_of_key[KEY_LIMIT], attribute_count;
	/* Likewise by text id. */
	uint32_t *known_texts;
	size_t text_count;
	/* By track index. */
	struct location *locations;
	size_t location_count;
	struct call_paths paths;
	int64_t period_ns;
};

static OTF2_StringRef text_reference(struct otf2 *otf2, const struct value *value)
{
	if (!value->text_id)
		return otf2_string(&otf2->definitions, value->text);
	uint32_t *known = ARRAY_AT(otf2->known_texts, otf2->text_count, value->text_id);
	if (!*known)
		*known = otf2_string(&otf2->definitions, value->text) + 1;
	return *known - 1;
}

static struct step attribute_step(struct otf2 *otf2, const struct value *value)
{
	static const OTF2_Type types[] = {
		[VALUE_INTEGER] = OTF2_TYPE_INT64,
		[VALUE_ADDRESS] = OTF2_TYPE_UINT64,
		[VALUE_TEXT] = OTF2_TYPE_STRING,
	};
	uint32_t *attribute = &otf2->attribute_of_key[value->key];
	if (!*attribute) {
		OTF2_StringRef name = otf2_string(&otf2->definitions, value_key_name(value->key));
		OTF2_GlobalDefWriter_WriteAttribute(otf2->definitions.writer, otf2->attribute_count,
						    name, name, types[value->type]);
		*attribute = ++otf2->attribute_count;
	}
	return (struct step){STEP_ATTRIBUTE, types[value->type], *attribute - 1,
			     value->text ? text_reference(otf2, value) : (uint64_t)value->number};
}

static void add_step(struct otf2 *otf2, struct location *location, struct step step)
{
	uint8_t *to = spool_reserve(otf2->spool, &location->steps, sizeof step);
	spool_commit(&location->steps, mempcpy(to, &step, sizeof step));
}

static void add_event(struct timeline *timeline, const struct track *track, enum step_kind kind,
		      size_t reference, int64_t time_ns)
{
	struct otf2 *otf2 = timeline->context;
	struct location *location = ARRAY_AT(otf2->locations, otf2->location_count, track->index);
	for (size_t i = 0; kind != STEP_ENTER && i < timeline->values.count; i++)
		add_step(otf2, location, attribute_step(otf2, &timeline->values.items[i]));
	add_step(otf2, location, (struct step){kind, 0, (uint32_t)reference, (uint64_t)time_ns});
	location->event_count++;
	location->last_ns = time_ns;
}

static void add_mpi_event(struct otf2 *otf2, struct location *location, const struct mpi_step *what,
			  int64_t time_ns)
{
	/* A call inside the MPI call may have been written already. */
	location->last_ns = MAX(location->last_ns, time_ns);
	struct step step = {.kind = STEP_MPI, .number = (uint64_t)location->last_ns};
	uint8_t *to = spool_reserve(otf2->spool, &location->steps, sizeof step + sizeof *what);
	spool_commit(&location->steps,
		     mempcpy(mempcpy(to, &step, sizeof step), what, sizeof *what));
	location->event_count++;
}

static void add_mpi_events(struct otf2 *otf2, const struct track *track, const struct span *span)
{
	size_t count;
	const struct mpi_step *steps = otf2_mpi_steps(otf2->mpi, track, span->call, &count);
	for (int is_early = 1; is_early >= 0; is_early--)
		for (size_t i = 0; i < count; i++)
			if (mpi_step_is_early(&steps[i]) == is_early)
				add_mpi_event(otf2, &otf2->locations[track->index], &steps[i],
					      is_early ? span->start_ns : span->end_ns);
}

static void on_message(struct timeline *timeline, struct track *track, const struct fields *fields)
{
	struct otf2 *otf2 = timeline->context;
	if (otf2->mpi)
		otf2_mpi_add_message(otf2->mpi, track, fields);
}

static void on_enter(struct timeline *timeline, struct track *track, const struct span *span)
{
	add_event(timeline, track, STEP_ENTER, span->label->id - 1, span->start_ns);
}

static void on_leave(struct timeline *timeline, struct track *track, const struct span *span)
{
	struct otf2 *otf2 = timeline->context;
	if (otf2->mpi && span->call)
		add_mpi_events(otf2, track, span);
	add_event(timeline, track, STEP_LEAVE, span->label->id - 1, span->end_ns);
}

static void on_note(struct timeline *timeline, struct track *track, const struct note *note)
{
	struct otf2 *otf2 = timeline->context;
	add_event(timeline, track, STEP_NOTE,
		  otf2_string(&otf2->definitions, note_names[note->kind]), note->time_ns);
}

/* An archive with Enter and Leave must have no calling contexts, so this is a parameter. */
static void on_sample(struct timeline *timeline, struct track *track, const struct sample *sample,
		      struct time_span span)
{
	struct otf2 *otf2 = timeline->context;
	const struct call_path *path = call_path_of_sample(&otf2->paths, &sample->site),
			       *self = path;
	while (self->caller && self->place->inlined_into)
		self = self->caller;
	struct buffer stack = {0};
	for (; path; path = path->caller) {
		buffer_add_string(&stack, path->function->name);
		buffer_add(&stack, path->caller ? "\n" : "", 1);
	}
	values_add_number(&timeline->values, FIELD_USER_NS, sample->user_ns);
	values_add_text(&timeline->values, FIELD_STACK, (char *)stack.bytes);
	const char *name = self->function->name;
	add_event(timeline, track, STEP_SAMPLE,
		  otf2_made_string(&otf2->definitions, escape_to_utf8(name, strlen(name))),
		  span.end_ns);
	values_clear(&timeline->values);
	free(stack.bytes);
}

static void on_context_sample(struct timeline *timeline, struct track *track,
			      const struct sample *sample, struct time_span span)
{
	struct otf2 *otf2 = timeline->context;
	struct location *location = ARRAY_AT(otf2->locations, otf2->location_count, track->index);
	const struct call_path *path = call_path_of_sample(&otf2->paths, &sample->site);
	otf2->period_ns = otf2->period_ns ?: sample->site.image->sample_period_ns;
	for (int count = sample_period_count(sample); count > 0; count--) {
		add_step(otf2, location,
			 (struct step){STEP_CONTEXT,
				       (uint16_t)otf2_unwind_distance(path, location->last_path),
				       (uint32_t)path->id - 1, (uint64_t)span.end_ns});
		location->last_path = path;
		location->event_count++;
	}
}

/* Returns its size. */
static size_t write_step(struct otf2 *otf2, OTF2_EvtWriter *writer, const struct step *step)
{
	OTF2_AttributeValue value = {.uint64 = step->number};
	if (step->type == OTF2_TYPE_STRING)
		value.stringRef = (OTF2_StringRef)step->number;
	if (step->kind == STEP_ATTRIBUTE)
		OTF2_AttributeList_AddAttribute(otf2->attributes, step->reference,
						(OTF2_Type)step->type, value);
	else if (step->kind == STEP_ENTER)
		OTF2_EvtWriter_Enter(writer, NULL, step->number, step->reference);
	else if (step->kind == STEP_LEAVE)
		OTF2_EvtWriter_Leave(writer, otf2->attributes, step->number, step->reference);
	else if (step->kind == STEP_NOTE || step->kind == STEP_SAMPLE)
		OTF2_EvtWriter_ParameterString(writer, otf2->attributes, step->number,
					       step->kind == STEP_NOTE ? PARAMETER_NOTE
								       : PARAMETER_SAMPLE,
					       step->reference);
	else if (step->kind == STEP_CONTEXT)
		OTF2_EvtWriter_CallingContextSample(writer, NULL, step->number, step->reference,
						    step->type, 0);
	else
		otf2_mpi_write(writer, step->number, (const void *)(step + 1));
	return sizeof *step + (step->kind == STEP_MPI ? sizeof(struct mpi_step) : 0);
}

static void on_track_end(struct timeline *timeline, struct track *track)
{
	struct otf2 *otf2 = timeline->context;
	struct location *location = ARRAY_AT(otf2->locations, otf2->location_count, track->index);
	OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(otf2->archive, track->index);
	struct spool_reader reader = {.spool = otf2->spool, .stream = &location->steps};
	while (spool_read_block(&reader))
		while (reader.at < reader.end)
			reader.at += write_step(otf2, writer, (const void *)reader.at);
	OTF2_Archive_CloseEvtWriter(otf2->archive, writer);
	spool_stream_free(&location->steps);
}

static void define_region(struct otf2 *otf2, const struct label *label)
{
	static const struct {
		const char *category;
		OTF2_RegionRole role;
		OTF2_Paradigm paradigm;
	} kinds[] = {
		{"mpi", OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_MPI},
		{"omp", OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_OPENMP},
		{"thread", OTF2_REGION_ROLE_WRAPPER, OTF2_PARADIGM_PTHREAD},
		{"sync", OTF2_REGION_ROLE_WRAPPER, OTF2_PARADIGM_PTHREAD},
		{"locks", OTF2_REGION_ROLE_WRAPPER, OTF2_PARADIGM_PTHREAD},
		{"io", OTF2_REGION_ROLE_FILE_IO, OTF2_PARADIGM_NONE},
		{"file", OTF2_REGION_ROLE_FILE_IO_METADATA, OTF2_PARADIGM_NONE},
		{"mark", OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER},
		{"region", OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER},
		{"task", OTF2_REGION_ROLE_TASK, OTF2_PARADIGM_USER},
		{"flush", OTF2_REGION_ROLE_ARTIFICIAL, OTF2_PARADIGM_MEASUREMENT_SYSTEM},
		{NULL, OTF2_REGION_ROLE_WRAPPER, OTF2_PARADIGM_NONE},
	};
	size_t kind = 0;
	while (kinds[kind].category && strcmp(kinds[kind].category, label->category) != 0)
		kind++;
	OTF2_RegionRole role = kinds[kind].paradigm == OTF2_PARADIGM_MPI
				       ? otf2_mpi_role(label->name)
				       : kinds[kind].role;
	OTF2_StringRef name = otf2_string(&otf2->definitions, label->name);
	OTF2_StringRef category = otf2_string(&otf2->definitions, label->category);
	OTF2_GlobalDefWriter_WriteRegion(otf2->definitions.writer, (OTF2_RegionRef)label->id - 1,
					 name, name, category, role, kinds[kind].paradigm,
					 OTF2_REGION_FLAG_NONE, OTF2_UNDEFINED_STRING, 0, 0);
}

/* Node 0 is the root, and each host is a node below it. */
static OTF2_SystemTreeNodeRef define_host(struct otf2 *otf2, struct table *hosts, const char *loom)
{
	size_t size = loom_host_length(loom);
	bool is_new;
	OTF2_SystemTreeNodeRef node = (uint32_t)table_id_bytes(hosts, loom, size, &is_new);
	if (is_new) {
		OTF2_StringRef name =
			otf2_made_string(&otf2->definitions, escape_to_utf8(loom, size));
		OTF2_GlobalDefWriter_WriteSystemTreeNode(otf2->definitions.writer, node, name,
							 otf2_string(&otf2->definitions, "node"),
							 0);
	}
	return node;
}

/* Frees `name`. */
static OTF2_StringRef name_with_id(struct otf2 *otf2, char *name, int id)
{
	OTF2_StringRef reference =
		otf2_made_string(&otf2->definitions, format_string("%s [%d]", name, id));
	free(name);
	return reference;
}

static void define_locations(struct otf2 *otf2, const struct timeline *timeline)
{
	OTF2_StringRef machine = otf2_string(&otf2->definitions, "machine");
	OTF2_GlobalDefWriter_WriteSystemTreeNode(otf2->definitions.writer, 0, machine, machine,
						 OTF2_UNDEFINED_SYSTEM_TREE_NODE);
	struct table hosts = {0}, groups = {0};
	for (size_t i = 0; i < timeline->track_count; i++) {
		const struct track *track = timeline->tracks[i];
		const struct process *process = track->thread->process;
		bool is_new;
		OTF2_LocationGroupRef group =
			(uint32_t)table_id(&groups, process->index, &is_new) - 1;
		if (is_new) {
			OTF2_SystemTreeNodeRef host =
				define_host(otf2, &hosts, process->loom ? process->loom : "");
			OTF2_GlobalDefWriter_WriteLocationGroup(
				otf2->definitions.writer, group,
				name_with_id(otf2, track_process_name(track), process->pid),
				OTF2_LOCATION_GROUP_TYPE_PROCESS, host,
				OTF2_UNDEFINED_LOCATION_GROUP);
		}
		OTF2_GlobalDefWriter_WriteLocation(
			otf2->definitions.writer, i,
			name_with_id(otf2, track_name(track), track->thread->tid),
			OTF2_LOCATION_TYPE_CPU_THREAD, otf2->locations[i].event_count, group);
	}
	table_clear(&hosts, NULL);
	table_clear(&groups, NULL);
}

static void on_finish(struct timeline *timeline)
{
	struct otf2 *otf2 = timeline->context;
	OTF2_Archive_CloseEvtFiles(otf2->archive);
	/* Readers expect a file of definitions for each thread, even an empty one. */
	OTF2_Archive_OpenDefFiles(otf2->archive);
	for (size_t i = 0; i < timeline->track_count; i++)
		OTF2_Archive_CloseDefWriter(otf2->archive,
					    OTF2_Archive_GetDefWriter(otf2->archive, i));
	OTF2_Archive_CloseDefFiles(otf2->archive);

	OTF2_GlobalDefWriter_WriteClockProperties(
		otf2->definitions.writer, 1000000000, 0, (uint64_t)timeline->now_ns,
		timeline->wall_origin_ns ? (uint64_t)timeline->wall_origin_ns
					 : OTF2_UNDEFINED_TIMESTAMP);
	OTF2_GlobalDefWriter_WriteParameter(otf2->definitions.writer, PARAMETER_NOTE,
					    otf2_string(&otf2->definitions, "note"),
					    OTF2_PARAMETER_TYPE_STRING);
	OTF2_GlobalDefWriter_WriteParameter(otf2->definitions.writer, PARAMETER_SAMPLE,
					    otf2_string(&otf2->definitions, "sample"),
					    OTF2_PARAMETER_TYPE_STRING);
	TABLE_FOR_EACH (entry, &timeline->labels)
		define_region(otf2, entry->value);
	if (timeline->job->time == TIME_CPU)
		otf2_define_samples(&otf2->definitions, &otf2->paths,
				    (OTF2_RegionRef)timeline->labels.count, otf2->period_ns);
	define_locations(otf2, timeline);
	if (otf2->mpi)
		otf2_mpi_define(otf2->mpi, timeline, &otf2->definitions);
}

int otf2_export(struct export_job *job)
{
	static const struct timeline_hooks hooks = {
		.track_end = on_track_end,
		.enter = on_enter,
		.leave = on_leave,
		.note = on_note,
		.sample = on_sample,
		.message = on_message,
		.finish = on_finish,
		.must_nest = true,
		.call_values = VALUES_DERIVED,
	};
	static const struct timeline_hooks of_samples = {
		.track_end = on_track_end, .sample = on_context_sample, .finish = on_finish};
	bool is_samples = job->time == TIME_CPU;
	struct otf2 otf2 = {0};
	otf2.archive = otf2_open(job->destination->staging, job->destination->name);
	otf2.spool = spool_open(job->destination);
	otf2.definitions.writer = OTF2_Archive_GetGlobalDefWriter(otf2.archive);
	otf2.mpi = is_samples ? NULL : otf2_mpi_open(job);
	otf2.attributes = OTF2_AttributeList_New();
	int result = timeline_run(job, is_samples ? &of_samples : &hooks, &otf2);
	/* Readers refuse an archive with no location. */
	if (result == 0 && !otf2.location_count)
		result = fail(job->trace->directory, "no thread is selected");
	OTF2_AttributeList_Delete(otf2.attributes);
	OTF2_Archive_Close(otf2.archive);
	for (size_t i = 0; i < otf2.location_count; i++)
		spool_stream_free(&otf2.locations[i].steps);
	free(otf2.locations);
	free(otf2.known_texts);
	call_paths_clear(&otf2.paths);
	spool_close(otf2.spool);
	table_clear(&otf2.definitions.strings, NULL);
	otf2_mpi_close(otf2.mpi);
	return result;
}
