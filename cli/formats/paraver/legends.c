/* The .pcf and .row files, which name what records.c writes. */
#include "cli/base/escape.h"
#include "cli/base/memory.h"
#include "cli/formats/paraver/paraver.h"

#include <inttypes.h>

static void write_type(FILE *file, int type, const char *title)
{
	char *escaped = escape_text(title);
	fprintf(file, "\n\nEVENT_TYPE\n0 %d %s\nVALUES\n", type, escaped);
	free(escaped);
}

static void write_label(FILE *file, int64_t value, const char *label)
{
	char *escaped = escape_text(label);
	fprintf(file, "%" PRId64 " %s\n", value, escaped);
	free(escaped);
}

static void write_labels(FILE *file, int type, const char *title, const char *const labels[],
			 size_t count)
{
	write_type(file, type, title);
	for (size_t i = 0; i < count; i++)
		write_label(file, (int64_t)i + 1, labels[i]);
}

static void write_names(FILE *file, int type, const char *title, const struct table *names)
{
	if (names->count)
		write_type(file, type, title);
	TABLE_FOR_EACH (entry, names)
		write_label(file, (intptr_t)entry->value, entry->key);
}

static void write_states(FILE *file, const struct paraver_layout *layout, enum channel_id channel)
{
	write_type(file, channel_table[channel].paraver_type, channel_table[channel].title);
	const struct model_info *model = model_find(channel_table[channel].model);
	if (model->body_value && model->body_channel == channel)
		write_label(file, model->body_value, TASK_BODY_STATE);
	struct table values = {0};
	for (const struct event_info *info = event_table; info < event_table + event_table_size;
	     info++)
		if (info->channel == channel && info->state && table_add(&values, info->value))
			write_label(file, info->value, info->state);
	table_clear(&values, NULL);
	TABLE_FOR_EACH (entry, &layout->channels.states) {
		const struct model_state *state = entry->value;
		if (state->channel == channel && state->kind == STAY_IN_TASK)
			write_label(file, state->value, state->name);
	}
}

/* Starts a .pcf with the types that both views have. */
static FILE *begin_legend(struct export_job *job, const struct paraver_layout *layout,
			  const char *name)
{
	FILE *file = destination_create(job->destination, name);
	fputs("DEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\nLOOK_BACK 100\nSPEED 1\n"
	      "FLAG_ICONS ENABLED\nNUM_OF_STATE_COLORS 1000\nYMAX_SCALE 37\n\n\n"
	      "DEFAULT_SEMANTIC\n\nTHREAD_FUNC State As Is\n\n\n"
	      "STATES_COLOR\n0 {0, 0, 0}\n1 {46, 160, 67}\n2 {214, 64, 56}\n3 {110, 110, 110}\n"
	      "4 {240, 160, 40}\n5 {70, 130, 220}\n",
	      file);
	write_type(file, TYPE_TID, "Thread id");
	write_labels(file, TYPE_FLUSH, "Writing the trace", (const char *[]){"Flushing"}, 1);
	if (job->trace->models['M'])
		write_states(file, layout, ON_MPI);
	if (job->trace->models['K'])
		write_states(file, layout, ON_KERNEL);
	for (size_t i = 0; i < layout->column_count; i++) {
		const struct paraver_column *column = &layout->columns[i];
		if (column->shows == OF_STATE)
			write_states(file, layout, column->channel);
		else
			write_type(file, column->type, column->title);
	}
	for (int mark = 0; mark < MARK_TYPE_LIMIT; mark++) {
		const struct mark_type *type = &job->trace->mark_types[mark];
		if (!type->title)
			continue;
		write_type(file, TYPE_FIRST_MARK + mark, type->title);
		for (size_t i = 0; type->labels && i < type->labels->count; i++)
			write_label(file, (int64_t)type->labels->entries[i].number,
				    type->labels->entries[i].value);
	}
	return file;
}

void paraver_write_legends(struct export_job *job, const struct paraver_layout *layout)
{
	FILE *file = begin_legend(job, layout, "thread.pcf");
	write_labels(file, TYPE_STATE, "Thread state",
		     (const char *[]){"Running", "Paused", "Dead", "Cooling", "Warming"},
		     RUN_WARMING);
	write_labels(file, TYPE_CPU, "CPU", (const char *const *)layout->cpu_names,
		     layout->cpu_count);
	write_names(file, TYPE_PHASE, "Phase", &layout->phase_names);
	write_names(file, TYPE_REGION, "Region", &layout->phase_names);
	write_names(file, TYPE_FUNCTION, "Sampled function", &layout->function_names);
	write_names(file, TYPE_LINE, "Sampled line", &layout->line_names);
	if (layout->has_gaps)
		write_labels(file, TYPE_GAP, "Gap in the trace",
			     (const char *[]){"Events were lost", "Tracing is paused"}, GAP_PAUSE);
	fclose(file);

	file = begin_legend(job, layout, "cpu.pcf");
	write_type(file, TYPE_PID, "Process id");
	write_type(file, TYPE_RUNNING_THREADS, "Running threads");
	fclose(file);
}

static FILE *begin_rows(struct export_job *job, const char *name, size_t count)
{
	FILE *file = destination_create(job->destination, name);
	fprintf(file, "LEVEL NODE SIZE 1\nhostname\n\nLEVEL THREAD SIZE %zu\n", count);
	return file;
}

void paraver_write_rows(struct export_job *job, const struct paraver_layout *layout)
{
	FILE *file = begin_rows(job, "thread.row", layout->thread_count);
	for (size_t i = 0; i < layout->thread_count; i++)
		fprintf(file, "TH %d.%d\n", layout->threads[i].process->app_id,
			layout->threads[i].stream->tid);
	fclose(file);

	file = begin_rows(job, "cpu.row", layout->cpu_count);
	for (size_t i = 0; i < layout->cpu_count; i++)
		fprintf(file, "%s\n", layout->cpu_names[i]);
	fclose(file);
}
