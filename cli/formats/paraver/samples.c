/* Samples need names, which raw events lack. So a replay of its own lists, in time order
 * and in a temporary file, when each row's sampled function and line change. */
#include "cli/base/progress.h"
#include "cli/formats/paraver/emulator.h"
#include "cli/formats/spool.h"
#include "cli/replay/functions.h"

#include <errno.h>

struct lister {
	struct emulator *emulator;
	/* By row: when the sample that it shows ends; INT64_MIN if it shows none. */
	int64_t *ends_ns;
	/* A binary heap of the changes that end samples, earliest first. One is void if its row
	 * has had another end since. */
	struct sample_change *queue;
	size_t queue_size;
};

static void add_change(struct lister *lister, struct sample_change change)
{
	struct sample_changes *changes = &lister->emulator->samples;
	uint8_t *to = spool_reserve(changes->reader.spool, &changes->stream, sizeof change);
	spool_commit(&changes->stream, mempcpy(to, &change, sizeof change));
}

static void set_end(struct lister *lister, size_t row, int64_t clock_ns)
{
	lister->ends_ns[row] = clock_ns;
	size_t at = lister->queue_size;
	(void)ARRAY_AT(lister->queue, lister->queue_size, at);
	for (; at && clock_ns < lister->queue[(at - 1) / 2].clock_ns; at = (at - 1) / 2)
		lister->queue[at] = lister->queue[(at - 1) / 2];
	lister->queue[at] = (struct sample_change){clock_ns, .row = row};
}

static struct sample_change take_earliest(struct lister *lister)
{
	size_t size = --lister->queue_size, at = 0;
	struct sample_change *queue = lister->queue, earliest = queue[0];
	for (size_t child = 1; child < size; at = child, child = 2 * at + 1) {
		child += child + 1 < size && queue[child + 1].clock_ns < queue[child].clock_ns;
		if (queue[child].clock_ns >= queue[size].clock_ns)
			break;
		queue[at] = queue[child];
	}
	queue[at] = queue[size];
	return earliest;
}

static void end_samples_before(struct lister *lister, int64_t clock_ns)
{
	while (lister->queue_size && lister->queue->clock_ns < clock_ns) {
		struct sample_change end = take_earliest(lister);
		if (end.clock_ns == lister->ends_ns[end.row]) {
			add_change(lister, end);
			lister->ends_ns[end.row] = INT64_MIN;
		}
	}
}

static void on_sample(void *context, const struct sample *sample)
{
	struct lister *lister = context;
	struct emulator *emulator = lister->emulator;
	const struct thread_row *row = emulator->row_of_stream[sample->thread->stream->index];
	if (!row || !filter_sample(&emulator->job->filter, sample))
		return;
	end_samples_before(lister, sample->clock_ns);
	const struct place *places[STACK_PLACE_LIMIT];
	size_t count = sample_stack(&sample->site, places);
	const struct place *line = sample_line(places, count);
	add_change(lister,
		   (struct sample_change){
			   sample->clock_ns, row->number,
			   paraver_value(&emulator->layout->function_names,
					 function_of(places[sample_frame(places, count)])->name),
			   line ? paraver_value(&emulator->layout->line_names, line->text) : 0});
	set_end(lister, row->number, (int64_t)((uint64_t)sample->clock_ns + sample->user_ns));
}

static void on_thread_end(void *context, struct thread *thread)
{
	struct lister *lister = context;
	const struct thread_row *row = lister->emulator->row_of_stream[thread->stream->index];
	if (row && thread->end_ns < lister->ends_ns[row->number])
		set_end(lister, row->number, thread->end_ns);
}

static void take_next(struct sample_changes *changes)
{
	struct spool_reader *reader = &changes->reader;
	while (reader->at == reader->end)
		if (!spool_read_block(reader)) {
			changes->next.clock_ns = INT64_MAX;
			return;
		}
	memcpy(&changes->next, reader->at, sizeof changes->next);
	reader->at += sizeof changes->next;
}

int emulator_list_samples(struct emulator *emulator)
{
	static const struct replay_hooks hooks = {
		.sample = on_sample, .thread_end = on_thread_end, .is_quiet = true};
	struct export_job *job = emulator->job;
	struct sample_changes *changes = &emulator->samples;
	changes->reader =
		(struct spool_reader){spool_open(job->destination), .stream = &changes->stream};
	size_t row_count = emulator->layout->thread_count;
	struct lister lister = {emulator, .ends_ns = allocate_array(row_count, sizeof(int64_t))};
	for (size_t row = 0; row < row_count; row++)
		lister.ends_ns[row] = INT64_MIN;
	/* Its decisions are about the objects of an earlier replay. */
	struct replay *replay = filter_start(&job->filter, job->trace, false) == 0
					? replay_run(job->trace, &hooks, &lister)
					: NULL;
	progress_begin("exporting", job->trace->total_bytes);
	int result = replay ? 0 : -EINVAL;
	end_samples_before(&lister, INT64_MAX);
	replay_free(replay);
	free(lister.ends_ns);
	free(lister.queue);
	take_next(changes);
	return result;
}

void emulator_show_samples(struct emulator *emulator, int64_t origin_ns, int64_t last_ns)
{
	struct sample_changes *changes = &emulator->samples;
	for (int64_t time_ns;
	     (time_ns = samples_next_ns(changes, origin_ns)) <= last_ns && time_ns != INT64_MAX;
	     take_next(changes)) {
		const struct sample_change *change = &changes->next;
		emulator->now_ns = MAX(emulator->now_ns, time_ns);
		/* Every sample is an event, also one that changes nothing. */
		prv_write(&emulator->thread_view, emulator->now_ns, change->row,
			  emulator->channel_count + THREAD_FUNCTION, change->function);
		emulator_show(emulator, &emulator->thread_view, change->row, THREAD_LINE,
			      change->line);
	}
}
