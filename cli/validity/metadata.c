/* Who a stream says it is, and whether the streams agree. */
#include "cli/base/memory.h"
#include "cli/validity/metadata_file.h"
#include "cli/validity/system.h"

#include <limits.h>

void system_init(struct system *system, const char *directory, const struct survey *survey)
{
	*system = (struct system){0};
	struct trace *trace = &system->trace;
	trace->directory = (char *)directory;
	trace->stream_count = survey->stream_count;
	trace->streams = allocate_array(trace->stream_count, sizeof *trace->streams);
	system->threads = allocate_array(trace->stream_count, sizeof *system->threads);
	for (size_t i = 0; i < trace->stream_count; i++)
		trace->streams[i] =
			(struct stream){.index = i,
					.directory = path_join(directory, survey->streams[i]),
					.relative_directory = survey->streams[i]};
}

static bool need_string(const cJSON *metadata, const char *key, struct fault *fault)
{
	return metadata_string(metadata, key) ||
	       refuse(fault, RULE_METADATA, "%s is missing or not a string", key);
}

static bool need_positive(const cJSON *metadata, const char *key, struct fault *fault)
{
	return metadata_integer(metadata, key) > 0 ||
	       refuse(fault, RULE_METADATA, "%s is missing or not a number from 1 to %d", key,
		      INT_MAX);
}

static bool add_cpus(struct system_loom *loom, const cJSON *cpus, struct fault *fault)
{
	if (!cJSON_IsArray(cpus))
		return true;
	if (!cpus->child)
		return refuse(fault, RULE_CPU_LIST, "ovni.loom_cpus is empty");
	for (const cJSON *cpu = cpus->child; cpu; cpu = cpu->next) {
		int index = metadata_integer(cpu, "index"), phyid = metadata_integer(cpu, "phyid");
		if (!cJSON_IsObject(cpu) || index < 0 || phyid < 0)
			return refuse(
				fault, RULE_CPU_LIST,
				"each of ovni.loom_cpus needs an index and a phyid from 0 on");
		void **slot = table_slot(&loom->cpus, phyid), *value = (void *)((size_t)index + 1);
		if (*slot && *slot != value)
			return refuse(fault, RULE_CPU_LIST,
				      "the CPU with phyid %d has the indices %zu and %d", phyid,
				      (size_t)*slot - 1, index);
		*slot = value;
	}
	return true;
}

static bool add_app_id(struct system_process *process, const cJSON *metadata, struct fault *fault)
{
	if (!metadata_item(metadata, "ovni.app_id"))
		return true;
	if (!need_positive(metadata, "ovni.app_id", fault))
		return false;
	int app_id = metadata_integer(metadata, "ovni.app_id");
	if (process->app_id && process->app_id != app_id)
		return refuse(fault, RULE_METADATA,
			      "ovni.app_id is %d, but %d in another thread of the process", app_id,
			      process->app_id);
	process->app_id = app_id;
	return true;
}

static bool add_rank(struct system_process *process, const cJSON *metadata, struct fault *fault)
{
	if (!metadata_item(metadata, "ovni.rank"))
		return true;
	int rank = metadata_integer(metadata, "ovni.rank");
	int count = metadata_integer(metadata, "ovni.nranks");
	if (rank < 0 || rank >= count)
		return refuse(fault, RULE_RANK,
			      "ovni.rank must be from 0 on and below ovni.nranks");
	if (process->rank_count && (process->rank != rank || process->rank_count != count))
		return refuse(fault, RULE_RANK,
			      "rank %d of %d, but %d of %d in another thread of the process", rank,
			      count, process->rank, process->rank_count);
	process->rank = rank;
	process->rank_count = count;
	return true;
}

static bool add_thread(struct system *system, struct stream *stream, const cJSON *metadata,
		       struct fault *fault)
{
	const char *name = metadata_string(metadata, "ovni.loom");
	if (strchr(name, '/') || strlen(name) >= PATH_MAX)
		return refuse(fault, RULE_METADATA, "ovni.loom has a slash or is too long");
	struct system_loom *loom =
		table_object_bytes(&system->looms, name, strlen(name), sizeof *loom);
	if (!loom->name) {
		loom->name = table_last_key(&system->looms);
		loom->first_stream = stream->index;
	}
	stream->loom = loom->name;
	stream->pid = metadata_integer(metadata, "ovni.pid");
	stream->tid = metadata_integer(metadata, "ovni.tid");
	stream->format = metadata_integer(metadata, "ovnitrace.format");

	struct system_process *process =
		table_object(&loom->processes, stream->pid, sizeof *process);
	if (!process->threads.count)
		process->first_stream = stream->index;
	void **slot = table_slot(&process->threads, stream->tid);
	if (*slot)
		return refuse(fault, RULE_DUPLICATE_THREAD, "%s has the same loom, pid and tid",
			      system->trace.streams[(size_t)*slot - 1].relative_directory);
	*slot = (void *)(stream->index + 1);
	system->threads[stream->index] = (struct system_thread){.loom = loom, .process = process};

	return add_cpus(loom, metadata_item(metadata, "ovni.loom_cpus"), fault) &&
	       add_app_id(process, metadata, fault) && add_rank(process, metadata, fault);
}

bool system_add_stream(struct system *system, struct stream *stream, const cJSON *metadata,
		       struct fault *fault)
{
	if (metadata_integer(metadata, "version") != 3)
		return refuse(fault, RULE_METADATA, "version is missing or not 3");
	if (!need_string(metadata, "ovni.part", fault))
		return false;
	stream->is_thread = strcmp(metadata_string(metadata, "ovni.part"), "thread") == 0;
	if (!stream->is_thread)
		return true;
	if (cJSON_GetNumberValue(metadata_item(metadata, "ovni.finished")) != 1)
		return refuse(fault, RULE_UNFINISHED,
			      "ovni.finished is not 1: the thread still runs, or it died");
	return need_string(metadata, "ovni.loom", fault) &&
	       need_positive(metadata, "ovni.pid", fault) &&
	       need_positive(metadata, "ovni.tid", fault) &&
	       need_string(metadata, "ovni.lib.version", fault) &&
	       need_string(metadata, "ovni.lib.commit", fault) &&
	       add_thread(system, stream, metadata, fault) &&
	       system_add_declarations(system, metadata, fault);
}

static bool cpus_are_whole(const struct system_loom *loom, struct fault *fault)
{
	size_t count = loom->cpus.count;
	if (!count)
		return refuse(fault, RULE_CPU_LIST, "no stream of loom '%s' has ovni.loom_cpus",
			      loom->name);
	bool *taken = allocate_array(count, sizeof *taken);
	TABLE_FOR_EACH (entry, &loom->cpus) {
		if ((size_t)entry->value <= count)
			taken[(size_t)entry->value - 1] = true;
	}
	size_t gap = 0;
	while (gap < count && taken[gap])
		gap++;
	free(taken);
	return gap == count ||
	       refuse(fault, RULE_CPU_LIST, "loom '%s' has %zu CPUs, but none with index %zu",
		      loom->name, count, gap);
}

bool system_loom_is_whole(const struct system_loom *loom, size_t *stream, struct fault *fault)
{
	const struct system_process *unranked = NULL, *ranked = NULL;
	TABLE_FOR_EACH (entry, &loom->processes) {
		const struct system_process *process = entry->value;
		*stream = process->first_stream;
		if (!process->app_id)
			return refuse(fault, RULE_METADATA,
				      "no stream of the process has ovni.app_id");
		*(process->rank_count ? &ranked : &unranked) = process;
	}
	if (ranked && unranked) {
		*stream = unranked->first_stream;
		return refuse(fault, RULE_RANK,
			      "the process has no ovni.rank, but others of loom '%s' do",
			      loom->name);
	}
	*stream = loom->first_stream;
	return cpus_are_whole(loom, fault);
}

static void free_process(void *value)
{
	struct system_process *process = value;
	table_clear(&process->threads, NULL);
	table_clear(&process->task_types, NULL);
	table_clear(&process->tasks, free);
	table_clear(&process->bodies, free);
	free(process);
}

static void free_loom(void *value)
{
	struct system_loom *loom = value;
	table_clear(&loom->cpus, NULL);
	table_clear(&loom->processes, free_process);
	free(loom->runners);
	free(loom);
}

void system_free(struct system *system)
{
	for (size_t i = 0; i < system->trace.stream_count; i++) {
		free(system->trace.streams[i].directory);
		tasks_free(system->threads[i].task_stacks);
	}
	free(system->trace.streams);
	free(system->threads);
	table_clear(&system->looms, free_loom);
	table_clear(&system->agreed, free);
	table_clear(&system->task_labels, NULL);
}
