/* Turns events into the records that ovniemu would write for them.
 *
 * Each thread has channels: the flush, the context switch, the MPI function and
 * one for each mark type. The thread view shows a channel in some thread states;
 * the CPU view shows it while its thread is the only one running there. */
#include "cli/export/paraver.h"
#include "cli/export/prv.h"
#include "cli/memory.h"
#include "cli/models/models.h"
#include "cli/progress.h"
#include "cli/units.h"

#include <limits.h>

enum { CHANNEL_FLUSH, CHANNEL_SWITCH, CHANNEL_MPI, CHANNEL_FIRST_MARK };

/* The columns after the channels. */
enum { THREAD_TID, THREAD_STATE, THREAD_CPU, THREAD_PHASE, THREAD_REGION, THREAD_GAP };
enum { CPU_TID, CPU_PID, CPU_RUNNING };

struct level {
	int64_t value;
	/* Filtered out: it repeats the value beneath. */
	bool is_hidden;
};

struct channel {
	struct level *levels;
	size_t depth;
};

struct cpu {
	size_t row, running_count;
	/* The XOR of the rows of its running threads: with one of them, its row. */
	size_t running_rows;
	struct row *only_thread;
};

struct row {
	size_t number;
	const struct paraver_thread *thread;
	enum paraver_state state;
	struct cpu *cpu;
	struct channel *channels, regions;
	bool is_losing;
};

struct emulator {
	struct export_job *job;
	struct paraver_layout *layout;
	struct prv thread_view, cpu_view;
	struct row *rows, **row_of_stream;
	struct cpu *cpus;
	/* By loom and tid, and by process and tid. */
	struct table rows_by_tid;
	size_t channel_count;
	/* 0 for a type that no stream declares. */
	size_t mark_channels[MARK_TYPE_LIMIT];
	/* By position in event_table. */
	unsigned char *mpi_values;
	int64_t now_ns;
	uint64_t left_out[UCHAR_MAX + 1], late_events;
	struct loss loss;
};

static int64_t channel_value(const struct channel *channel)
{
	return channel->depth ? channel->levels[channel->depth - 1].value : 0;
}

static void channel_push(struct channel *channel, int64_t value, bool is_hidden)
{
	ARRAY_APPEND(channel->levels, channel->depth,
		     (struct level){is_hidden ? channel_value(channel) : value, is_hidden});
}

static bool is_active(enum paraver_state state)
{
	return state == STATE_RUNNING || state == STATE_COOLING || state == STATE_WARMING;
}

static bool shows_channel(enum paraver_state state, size_t channel)
{
	if (channel >= CHANNEL_FIRST_MARK)
		return is_active(state);
	return channel != CHANNEL_MPI || state == STATE_RUNNING;
}

/* A mark repeats its value, unless that is 0; the other channels repeat none. */
static void show_channel(const struct emulator *emulator, struct prv *view, size_t row,
			 size_t channel, int64_t value)
{
	const struct prv_cell *cell = prv_cell(view, row, channel);
	if (!cell->is_set || cell->value != value || (value && channel >= CHANNEL_FIRST_MARK))
		prv_write(view, emulator->now_ns, row, channel, value);
}

static void show_change(const struct emulator *emulator, struct prv *view, size_t row,
			size_t column, int64_t value)
{
	column += emulator->channel_count;
	if (prv_cell(view, row, column)->value != value)
		prv_write(view, emulator->now_ns, row, column, value);
}

static bool has_channel(const struct emulator *emulator, size_t channel)
{
	return (channel != CHANNEL_MPI || emulator->layout->has_mpi) &&
	       (channel != CHANNEL_SWITCH || emulator->layout->has_kernel);
}

static void channel_changed(struct emulator *emulator, struct row *row, size_t channel)
{
	int64_t value = channel_value(&row->channels[channel]);
	if (shows_channel(row->state, channel))
		show_channel(emulator, &emulator->thread_view, row->number, channel, value);
	if (row->cpu && row->cpu->only_thread == row)
		show_channel(emulator, &emulator->cpu_view, row->cpu->row, channel, value);
}

static void push(struct emulator *emulator, struct row *row, size_t channel, int64_t value,
		 bool is_hidden)
{
	channel_push(&row->channels[channel], value, is_hidden);
	if (!is_hidden)
		channel_changed(emulator, row, channel);
}

static void pop(struct emulator *emulator, struct row *row, size_t number)
{
	struct channel *channel = &row->channels[number];
	if (channel->depth && !channel->levels[--channel->depth].is_hidden)
		channel_changed(emulator, row, number);
}

static void set(struct emulator *emulator, struct row *row, size_t channel, int64_t value)
{
	row->channels[channel].depth = 0;
	push(emulator, row, channel, value, false);
}

static void cpu_changed(struct emulator *emulator, struct cpu *cpu)
{
	struct prv *view = &emulator->cpu_view;
	size_t column = emulator->channel_count + CPU_RUNNING;
	const struct prv_cell *count = prv_cell(view, cpu->row, column);
	if (!count->is_set || count->value != (int64_t)cpu->running_count)
		prv_write(view, emulator->now_ns, cpu->row, column, (int64_t)cpu->running_count);

	struct row *only = cpu->running_count == 1 ? &emulator->rows[cpu->running_rows] : NULL;
	if (only == cpu->only_thread)
		return;
	cpu->only_thread = only;
	show_change(emulator, view, cpu->row, CPU_TID, only ? only->thread->stream->tid : 0);
	show_change(emulator, view, cpu->row, CPU_PID, only ? only->thread->stream->pid : 0);
	for (size_t i = 0; i < emulator->channel_count; i++)
		if (has_channel(emulator, i))
			show_channel(emulator, view, cpu->row, i,
				     only ? channel_value(&only->channels[i]) : 0);
}

static void count_running(const struct row *row, int change)
{
	if (row->cpu && row->state == STATE_RUNNING) {
		row->cpu->running_count += (size_t)change;
		row->cpu->running_rows ^= row->number;
	}
}

static void move(struct emulator *emulator, struct row *row, enum paraver_state state,
		 struct cpu *cpu)
{
	struct cpu *old_cpu = row->cpu;
	bool is_new_state = state != row->state;
	count_running(row, -1);
	row->state = state;
	row->cpu = cpu;
	count_running(row, 1);

	struct prv *view = &emulator->thread_view;
	show_change(emulator, view, row->number, THREAD_CPU, cpu ? (int64_t)cpu->row + 1 : 0);
	show_change(emulator, view, row->number, THREAD_STATE, state);
	show_change(emulator, view, row->number, THREAD_TID,
		    is_active(state) ? row->thread->stream->tid : 0);
	for (size_t i = CHANNEL_MPI; is_new_state && i < emulator->channel_count; i++)
		if (has_channel(emulator, i))
			show_channel(emulator, view, row->number, i,
				     shows_channel(state, i) ? channel_value(&row->channels[i])
							     : 0);
	if (old_cpu && old_cpu != cpu)
		cpu_changed(emulator, old_cpu);
	if (cpu)
		cpu_changed(emulator, cpu);
}

/* A crashed process may not have listed its CPUs; then it is on the virtual one. */
static struct cpu *named_cpu(const struct emulator *emulator, const struct row *row,
			     const struct event *event)
{
	const struct paraver_loom *loom = row->thread->process->loom;
	int32_t index = event->payload_size >= 4 ? (int32_t)load_u32(event->payload) : VIRTUAL_CPU;
	const struct paraver_cpu *cpu = table_get(&loom->cpus, (uint64_t)index);
	return &emulator->cpus[cpu ? cpu->row : loom->virtual_row];
}

static void **tid_slot(struct emulator *emulator, const void *scope, int tid)
{
	const uint64_t key[] = {(uintptr_t)scope, (uint64_t)tid};
	return table_slot_bytes(&emulator->rows_by_tid, key, sizeof key);
}

static void move_other_thread(struct emulator *emulator, const struct row *row,
			      const struct event *event)
{
	if (event->payload_size < 8)
		return;
	int tid = (int)load_u32(event->payload + 4);
	struct row *other = *tid_slot(emulator, row->thread->process, tid);
	if (!other)
		other = *tid_slot(emulator, row->thread->process->loom, tid);
	if (other && other->cpu)
		move(emulator, other, other->state, named_cpu(emulator, row, event));
}

static void take_mark(struct emulator *emulator, struct row *row, const struct event *event,
		      bool is_hidden)
{
	uint32_t type = event->payload_size == 12 ? load_u32(event->payload + 8) : UINT32_MAX;
	size_t channel = type < MARK_TYPE_LIMIT ? emulator->mark_channels[type] : 0;
	if (!channel)
		emulator->left_out['O']++;
	else if (event->mcv == EVENT_MARK_PUSH)
		push(emulator, row, channel, (int64_t)load_u64(event->payload), is_hidden);
	else if (event->mcv == EVENT_MARK_POP)
		pop(emulator, row, channel);
	else
		set(emulator, row, channel, (int64_t)load_u64(event->payload));
}

static void take_phase(struct emulator *emulator, struct row *row, const struct fields *fields)
{
	struct prv *view = &emulator->thread_view;
	int64_t change = fields_number(fields, FIELD_CAUSE, 0);
	if (change == PHASE_PAUSE || change == PHASE_RESUME) {
		emulator->layout->has_gaps = true;
		show_change(emulator, view, row->number, THREAD_GAP,
			    change == PHASE_PAUSE ? GAP_PAUSE : 0);
		return;
	}
	if (change == PHASE_END) {
		row->regions.depth -= row->regions.depth > 0;
	} else {
		struct table *names = &emulator->layout->phase_names;
		struct text name = fields_text(fields, FIELD_NAME);
		void **number = table_slot_bytes(names, name.bytes, name.size);
		if (!*number)
			*number = (void *)names->count;
		if (change == PHASE_MARK)
			show_change(emulator, view, 0, THREAD_PHASE, (intptr_t)*number);
		else if (change == PHASE_BEGIN)
			channel_push(&row->regions, (intptr_t)*number, false);
	}
	show_change(emulator, view, row->number, THREAD_REGION, channel_value(&row->regions));
}

static void take_record(struct emulator *emulator, struct row *row, const struct event *event)
{
	if (!event->is_jumbo || !event->payload_size || !event->stream->format)
		return;
	uint8_t kind = event->payload[0];
	struct fields fields;
	if ((kind != RECORD_PHASE && kind != RECORD_LOSS) ||
	    fields_decode(&fields, event->payload, event->payload_size, true) < 0)
		return;
	if (kind == RECORD_PHASE) {
		take_phase(emulator, row, &fields);
		return;
	}
	emulator->layout->has_gaps = row->is_losing = true;
	loss_add(&emulator->loss, &fields);
	show_change(emulator, &emulator->thread_view, row->number, THREAD_GAP, GAP_LOSS);
}

static void take_other_model(struct emulator *emulator, struct row *row, const struct event *event,
			     bool is_hidden)
{
	unsigned char model = (unsigned char)event->mcv;
	if (model == 'O')
		return;
	const struct event_info *info = model == 'M' ? event_info_find(event->mcv) : NULL;
	if (!info)
		emulator->left_out[model]++;
	else if (info->role == ROLE_ENTER)
		push(emulator, row, CHANNEL_MPI, emulator->mpi_values[info - event_table],
		     is_hidden);
	else
		pop(emulator, row, CHANNEL_MPI);
}

static void take_event(struct emulator *emulator, struct row *row, const struct event *event,
		       bool is_hidden)
{
	if (row->is_losing) {
		row->is_losing = false;
		show_change(emulator, &emulator->thread_view, row->number, THREAD_GAP, 0);
	}
	switch (event->mcv) {
	case EVENT_MARK_PUSH:
	case EVENT_MARK_POP:
	case EVENT_MARK_SET:
		take_mark(emulator, row, event, is_hidden);
		break;
	case EVENT_RECORD:
		take_record(emulator, row, event);
		break;
	case EVENT_THREAD_START:
		move(emulator, row, STATE_RUNNING, named_cpu(emulator, row, event));
		break;
	case EVENT_THREAD_END:
		move(emulator, row, STATE_DEAD, NULL);
		row->regions.depth = 0;
		show_change(emulator, &emulator->thread_view, row->number, THREAD_REGION, 0);
		break;
	case EVENT_COOL:
		move(emulator, row, STATE_COOLING, row->cpu);
		break;
	case EVENT_PAUSE:
		move(emulator, row, STATE_PAUSED, row->cpu);
		break;
	case EVENT_WARM:
		move(emulator, row, STATE_WARMING, row->cpu);
		break;
	case EVENT_RESUME:
		move(emulator, row, STATE_RUNNING, row->cpu);
		break;
	case MCV('O', 'A', 's'):
		move(emulator, row, row->state, named_cpu(emulator, row, event));
		break;
	case MCV('O', 'A', 'r'):
		move_other_thread(emulator, row, event);
		break;
	case EVENT_FLUSH_BEGIN:
	case EVENT_FLUSH_END:
		set(emulator, row, CHANNEL_FLUSH, event->mcv == EVENT_FLUSH_BEGIN);
		break;
	case MCV('K', 'C', 'O'):
	case MCV('K', 'C', 'I'):
		set(emulator, row, CHANNEL_SWITCH,
		    event->mcv == MCV('K', 'C', 'O') ? SWITCHED_OUT : 0);
		break;
	default:
		take_other_model(emulator, row, event, is_hidden);
	}
}

static void open_views(struct emulator *emulator)
{
	static const int thread_types[] = {TYPE_TID,   TYPE_STATE,  TYPE_CPU,
					   TYPE_PHASE, TYPE_REGION, TYPE_GAP};
	static const int cpu_types[] = {TYPE_TID, TYPE_PID, TYPE_RUNNING_THREADS};
	int types[CHANNEL_FIRST_MARK + MARK_TYPE_LIMIT + COUNT_OF(thread_types)] = {
		TYPE_FLUSH, TYPE_SWITCH, TYPE_MPI};
	size_t count = CHANNEL_FIRST_MARK;
	for (int mark = 0; mark < MARK_TYPE_LIMIT; mark++) {
		if (emulator->job->trace->mark_types[mark].title) {
			emulator->mark_channels[mark] = count;
			types[count++] = TYPE_FIRST_MARK + mark;
		}
	}
	emulator->channel_count = count;
	memcpy(types + count, thread_types, sizeof thread_types);
	prv_open(&emulator->thread_view, emulator->job->destination, "thread.prv",
		 emulator->layout->thread_count, types, count + COUNT_OF(thread_types));
	memcpy(types + count, cpu_types, sizeof cpu_types);
	prv_open(&emulator->cpu_view, emulator->job->destination, "cpu.prv",
		 emulator->layout->cpu_count, types, count + COUNT_OF(cpu_types));
}

static void emulator_start(struct emulator *emulator)
{
	const struct paraver_layout *layout = emulator->layout;
	open_views(emulator);
	emulator->cpus = allocate_array(layout->cpu_count, sizeof(struct cpu));
	for (size_t i = 0; i < layout->cpu_count; i++)
		emulator->cpus[i].row = i;
	emulator->rows = allocate_array(layout->thread_count, sizeof(struct row));
	emulator->row_of_stream =
		allocate_array(emulator->job->trace->stream_count, sizeof(void *));
	/* Backwards, so that the first thread of a loom with some tid keeps it. */
	for (size_t i = layout->thread_count; i-- > 0;) {
		struct row *row = &emulator->rows[i];
		const struct paraver_thread *thread = &layout->threads[i];
		row->number = i;
		row->thread = thread;
		row->channels = allocate_array(emulator->channel_count, sizeof(struct channel));
		emulator->row_of_stream[thread->stream->index] = row;
		*tid_slot(emulator, thread->process, thread->stream->tid) = row;
		*tid_slot(emulator, thread->process->loom, thread->stream->tid) = row;
	}
	emulator->mpi_values = allocate(event_table_size);
	for (size_t i = 0; i < event_table_size; i++)
		for (int function = 0; function < MPI_FUNCTION_COUNT; function++)
			if (strcmp(event_table[i].text, paraver_mpi_functions[function]) == 0)
				emulator->mpi_values[i] = (unsigned char)(function + 1);
}

static void emulator_finish(struct emulator *emulator)
{
	prv_close(&emulator->thread_view, emulator->now_ns);
	prv_close(&emulator->cpu_view, emulator->now_ns);
	for (size_t i = 0; i < emulator->layout->thread_count; i++) {
		for (size_t channel = 0; channel < emulator->channel_count; channel++)
			free(emulator->rows[i].channels[channel].levels);
		free(emulator->rows[i].channels);
		free(emulator->rows[i].regions.levels);
	}
	table_clear(&emulator->rows_by_tid, NULL);
	free(emulator->rows);
	free(emulator->row_of_stream);
	free(emulator->cpus);
	free(emulator->mpi_values);
}

/* The emulator counts from here, which may be before the first thread starts. */
static int64_t first_clock_ns(const struct trace *trace)
{
	int64_t first_ns = trace->start_ns;
	for (size_t i = 0; i < trace->stream_count; i++)
		if (trace->streams[i].first_ns != INT64_MIN &&
		    trace->streams[i].first_ns < first_ns)
			first_ns = trace->streams[i].first_ns;
	return first_ns;
}

static int64_t rebase(int64_t time_ns, int64_t old_origin_ns, int64_t earlier_origin_ns)
{
	uint64_t shift_ns = (uint64_t)old_origin_ns - (uint64_t)earlier_origin_ns;
	return __builtin_add_overflow(time_ns, shift_ns, &time_ns) ? INT64_MAX : time_ns;
}

static int emulate(struct emulator *emulator, struct reader *reader,
		   struct paraver_selection *selection)
{
	const struct filter *filter = &emulator->job->filter;
	const struct trace *trace = emulator->job->trace;
	int64_t origin_ns = first_clock_ns(trace);
	int64_t from_ns =
		filter->has_from ? rebase(filter->from_ns, trace->start_ns, origin_ns) : 0;
	int64_t to_ns =
		filter->has_to ? rebase(filter->to_ns, trace->start_ns, origin_ns) : INT64_MAX;
	uint64_t bytes_read = 0;
	struct event event;
	int result;
	for (uint64_t count = 0; (result = reader_next(reader, &event)) > 0; count++) {
		bytes_read += EVENT_HEADER_SIZE + event.payload_size;
		if (count % 16384 == 0)
			progress_update(bytes_read);
		int64_t time_ns = (int64_t)((uint64_t)event.clock_ns - (uint64_t)origin_ns);
		if (emulator->thread_view.is_muted && time_ns >= from_ns) {
			prv_unmute(&emulator->thread_view, from_ns);
			prv_unmute(&emulator->cpu_view, from_ns);
		}
		if (time_ns > to_ns) {
			emulator->now_ns = to_ns;
			return 0;
		}
		if (time_ns < emulator->now_ns)
			emulator->late_events++;
		else
			emulator->now_ns = time_ns;
		bool is_hidden = selection && paraver_hides_next_event(selection);
		struct row *row = emulator->row_of_stream[event.stream->index];
		if (row)
			take_event(emulator, row, &event, is_hidden);
	}
	return result;
}

static void say_what_is_missing(const struct emulator *emulator, bool has_replayed)
{
	const char *directory = emulator->job->trace->directory;
	for (int letter = 0; letter <= UCHAR_MAX; letter++) {
		if (!emulator->left_out[letter])
			continue;
		struct human count = human_count(emulator->left_out[letter]);
		const struct model_info *model = model_find((char)letter);
		if (letter == 'O')
			warning(directory, "left out %s marks whose type no stream declares",
				count.text);
		else if (model)
			warning(directory,
				"left out %s events of the %s model, which ovniemu shows",
				count.text, model->name);
		else
			warning(directory, "left out %s events of the unknown model '%c'",
				count.text, letter ? letter : '?');
	}
	if (emulator->late_events)
		warning(directory, "%s events are out of order and are shown late; try ovnisort",
			human_count(emulator->late_events).text);
	if (!has_replayed)
		loss_warn(emulator->job->trace, &emulator->loss);
}

int paraver_write_records(struct export_job *job, struct paraver_layout *layout,
			  struct paraver_selection *selection)
{
	struct emulator emulator = {.job = job, .layout = layout};
	emulator_start(&emulator);
	struct reader *reader = reader_open(job->trace);
	progress_begin("Exporting", job->trace->total_bytes);
	int result = emulate(&emulator, reader, selection);
	progress_end();
	reader_close(reader);
	if (result == 0)
		say_what_is_missing(&emulator, selection != NULL);
	emulator_finish(&emulator);
	return result;
}
