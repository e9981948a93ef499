/* Rewrites the streams that need it. Each file changes in one rename, and a
 * stream is marked finished last, so an interrupted repair can be repeated. */
#include "cli/recovery/mend.h"
#include "base/files.h"
#include "cli/base/json.h"
#include "cli/base/memory.h"
#include "cli/base/units.h"
#include "cli/recovery/recovery.h"
#include "cli/validity/metadata_file.h"
#include "writer/closing.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

static int rewrite(const struct stream *stream, int directory_fd, const char *name, bool keeps,
		   uint64_t kept_size, const void *bytes, size_t size)
{
	int result = directory_fd < 0 ? directory_fd
		     : keeps	      ? keep_original(directory_fd, name)
				      : 0;
	if (result == 0)
		result = replace_file(directory_fd, name, kept_size, bytes, size);
	if (result < 0)
		fail(stream->directory, "cannot rewrite %s: %s", name, strerror(-result));
	return result;
}

static bool ends_with_thread(const struct bedside *bedside)
{
	uint32_t head = 0;
	off_t offset = (off_t)(bedside->size - EVENT_HEADER_SIZE);
	return pread(bedside->events_fd, &head, sizeof head, offset) == sizeof head &&
	       head == EVENT_HEAD(EVENT_THREAD_END, 0);
}

static int write_closers(struct mending *mending, size_t index, struct bedside *bedside)
{
	const struct stream *stream = &mending->system.trace.streams[index];
	const struct repair *repair = mending->repair;
	struct patient *patient = &mending->patients[index];
	struct scan *scan = &bedside->scan;
	uint64_t kept_size = scan->unordered_offset ? scan->unordered_offset : scan->valid_size;
	int64_t clock_ns = scan->stop_ns       ? scan->stop_ns
			   : scan->event_count ? scan->last_ns
					       : mending->start_ns;
	uint64_t set_aside = bedside->size - kept_size;
	/* The sealer knew nothing of a libovni program's regions: they go before its OHe. */
	if (scan->has_ending && scan->thread.state == RUN_DEAD && !scan->stop_ns && !set_aside &&
	    ends_with_thread(bedside)) {
		kept_size -= EVENT_HEADER_SIZE;
		scan->thread.state = RUN_RUNNING;
	}
	size_t size;
	uint8_t *closers = closers_make(scan, clock_ns, repair->wait_status, &size);
	int result = rewrite(stream, bedside->directory_fd, EVENTS_NAME,
			     !repair->is_copy && !patient->is_kept, kept_size, closers, size);
	free(closers);
	if (result < 0)
		return result;
	patient->is_kept = patient->was_mended = true;
	repair_tell(repair, ACTION_MENDED, stream->directory, "ended after %s%s%s%s",
		    COUNTED(scan->event_count, "event").text, set_aside ? "; " : "",
		    set_aside ? human_bytes(set_aside).text : "", set_aside ? " set aside" : "");
	return 1;
}

/* With a `stop_ns`, only if the stream goes on that long. Returns 1 if it changed. */
static int close_events(struct mending *mending, size_t index, int64_t stop_ns)
{
	struct bedside bedside;
	int result = bedside_open(&bedside, mending, index, stop_ns);
	if (result == 0 && (!stop_ns || bedside.scan.valid_size < bedside.size))
		result = write_closers(mending, index, &bedside);
	bedside_close(&bedside);
	return result;
}

static void complete(struct mending *mending, size_t index, cJSON *metadata)
{
	const struct patient *patient = &mending->patients[index];
	const struct system_thread *thread = &mending->system.threads[index];
	if (patient->declares)
		identity_declare(metadata, &mending->system.declarations, &mending->used);
	if (patient->lists_cpus)
		identity_list_cpus(metadata, thread->loom, mending_ward(mending, index)->cpu_count);
	if (patient->leaves_loom) {
		char *name = format_string("%s.unranked", thread->loom->name);
		metadata_set(metadata, "ovni.loom", cJSON_CreateString(name));
		free(name);
	}
}

static int write_metadata(struct mending *mending, size_t index, int directory_fd,
			  const cJSON *metadata)
{
	const struct stream *stream = &mending->system.trace.streams[index];
	struct patient *patient = &mending->patients[index];
	char *text = json_to_exact_text(metadata, true);
	int result = rewrite(stream, directory_fd, METADATA_NAME, !mending->repair->is_copy, 0,
			     text, strlen(text));
	free(text);
	if (result == 0 && !patient->needs_closing)
		repair_tell(mending->repair, ACTION_MENDED, stream->directory,
			    patient->needs_printing ? "wrote its metadata as plain JSON"
						    : "completed its metadata");
	patient->was_mended |= patient->is_unfinished;
	return result;
}

static int finish_metadata(struct mending *mending, size_t index)
{
	const struct stream *stream = &mending->system.trace.streams[index];
	int fd = open_beneath(mending->repair->directory, stream->relative_directory);
	bool is_changed;
	cJSON *metadata = identity_load(&mending->system, stream, fd, &is_changed, NULL);
	cJSON *loaded = cJSON_Duplicate(metadata, true);
	int result = metadata ? 0 : fail(stream->directory, "changed during the repair");
	if (metadata)
		complete(mending, index, metadata);
	if (metadata && (is_changed || mending->patients[index].needs_printing ||
			 !cJSON_Compare(metadata, loaded, true)))
		result = write_metadata(mending, index, fd, metadata);
	cJSON_Delete(loaded);
	cJSON_Delete(metadata);
	file_close(fd);
	return result;
}

/* The finished streams go first: only while an unfinished one is left would a
 * later repair know what the others were to get. */
static int treat_all(struct mending *mending, bool unfinished)
{
	int first_error = 0;
	for (size_t i = 0; i < mending->survey.stream_count; i++) {
		const struct patient *patient = &mending->patients[i];
		if (!patient->is_eligible || patient->is_unfinished != unfinished)
			continue;
		int result = patient->needs_closing ? close_events(mending, i, 0) : 0;
		if (result >= 0 && (unfinished || patient->lists_cpus || patient->needs_printing))
			result = finish_metadata(mending, i);
		if (result == -ENOSPC || result == -EDQUOT || result == -EROFS)
			return result;
		first_error = first_error < 0 || result > 0 ? first_error : result;
	}
	return first_error;
}

/* Ends, at that clock, each damaged process of the loom. Returns how many streams changed. */
static int cut_loom(struct mending *mending, const struct system_loom *loom, int64_t clock_ns)
{
	const struct system_thread *threads = mending->system.threads;
	struct table damaged = {0};
	for (size_t i = 0; i < mending->survey.stream_count; i++)
		if (mending->patients[i].was_mended && threads[i].loom == loom)
			*table_slot(&damaged, (uintptr_t)threads[i].process) = mending;
	int count = 0;
	for (size_t i = 0; i < mending->survey.stream_count && count >= 0; i++) {
		if (!mending->patients[i].is_eligible ||
		    !table_get(&damaged, (uintptr_t)threads[i].process))
			continue;
		int result = close_events(mending, i, clock_ns);
		count = result < 0 ? result : count + result;
	}
	table_clear(&damaged, NULL);
	return count;
}

static const struct system_loom *loom_of_problem(const struct mending *mending, const char *path)
{
	const struct trace *trace = &mending->system.trace;
	for (size_t i = 0; i < trace->stream_count; i++) {
		size_t length = strlen(trace->streams[i].directory);
		if (strncmp(path, trace->streams[i].directory, length) == 0 &&
		    strcmp(path + length, "/" EVENTS_NAME) == 0)
			return mending->system.threads[i].loom;
	}
	return NULL;
}

/* Each thread of libovni loses its own buffer, so the streams stop at different
 * times, and one may use a task whose making another lost. Up to the first such
 * conflict they agree, so they all end there. */
static int settle_conflicts(struct mending *mending)
{
	bool is_damaged = false;
	for (size_t i = 0; i < mending->survey.stream_count; i++)
		is_damaged |= mending->patients[i].was_mended;
	struct table cuts = {0};
	int result = is_damaged && mending->shares;
	while (result > 0) {
		struct verdict verdict;
		result = check_trace(mending->repair->directory, &verdict);
		if (result == 0 && verdict.conflict_ns) {
			const struct system_loom *loom =
				loom_of_problem(mending, verdict.problems[0].path);
			/* A second cut of one loom would only find the first one's closers. */
			void **cut = table_slot(&cuts, (uintptr_t)loom);
			result = *cut || !loom ? 0 : cut_loom(mending, loom, verdict.conflict_ns);
			*cut = mending;
		}
		verdict_free(&verdict);
	}
	table_clear(&cuts, NULL);
	return result;
}

static int mend_surveyed(struct mending *mending)
{
	system_init(&mending->system, mending->repair->directory, &mending->survey);
	mending->patients = allocate_array(mending->survey.stream_count, sizeof *mending->patients);
	int result = mending_plan(mending);
	if (result == 0)
		result = treat_all(mending, false);
	if (result == 0)
		result = treat_all(mending, true);
	if (result == 0)
		result = settle_conflicts(mending);
	table_clear(&mending->wards, free);
	free(mending->patients);
	system_free(&mending->system);
	return result;
}

int repair_streams(const struct repair *repair)
{
	/* A second repair waits, and then finds nothing to do. */
	int lock = open_beneath(repair->directory, "");
	flock(lock, LOCK_EX);
	struct mending mending = {.repair = repair};
	int result = survey_take(&mending.survey, repair->directory, SURVEY_FOR_REPAIR);
	if (result == 0)
		result = mend_surveyed(&mending);
	survey_free(&mending.survey);
	file_close(lock);
	return result;
}

int repair_copy(const char *directory)
{
	return repair_streams(&(struct repair){
		.directory = directory, .is_copy = true, .wait_status = STATUS_UNKNOWN});
}
