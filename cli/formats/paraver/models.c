/* The types of the runtimes' models, which follow the replay's channels. */
#include "cli/formats/paraver/emulator.h"

static const struct paraver_column task_columns[] = {
	{10, ON_NOSV_TASK, OF_TASK_ID, "nOS-V task id"},
	{12, ON_NOSV_TASK, OF_APP_ID, "nOS-V task app id"},
	{14, ON_NOSV_TASK, OF_RANK, "nOS-V task rank, plus one"},
	{15, ON_NOSV_TASK, OF_BODY_ID, "nOS-V task body id"},
	{35, ON_NANOS6_TASK, OF_TASK_ID, "Nanos6 task id"},
	{38, ON_NANOS6_TASK, OF_RANK, "Nanos6 task rank, plus one"},
	{52, ON_OPENMP_TASK, OF_TASK_ID, "OpenMP task id"},
};

static void add_column(struct paraver_layout *layout, const struct trace *trace,
		       struct paraver_column column)
{
	if (column.type && trace->models[(uint8_t)channel_table[column.channel].model])
		ARRAY_APPEND(layout->columns, layout->column_count, column);
}

void paraver_list_columns(struct paraver_layout *layout, const struct trace *trace)
{
	for (int channel = ON_FIRST_RUNTIME; channel < MODEL_CHANNEL_COUNT; channel++)
		add_column(layout, trace,
			   (struct paraver_column){channel_table[channel].paraver_type, channel,
						   OF_STATE, channel_table[channel].title});
	for (size_t i = 0; i < COUNT_OF(task_columns); i++)
		add_column(layout, trace, task_columns[i]);
}

static int64_t value_of(const struct emulator *emulator, const struct thread_row *row,
			const struct paraver_column *column)
{
	const struct stay *stay = channels_top(&emulator->layout->channels, row->thread->stream,
					       column->channel, column->shows != OF_STATE);
	const struct event_info *first = channel_default(column->channel);
	if (column->shows == OF_STATE)
		return stay ? stay->state->value : first ? first->value : 0;
	if (!stay || !stay->task)
		return 0;
	const int64_t values[] = {
		[OF_TASK_ID] = stay->task,
		[OF_BODY_ID] = stay->body ?: 1,
		[OF_APP_ID] = row->thread->process->app_id,
		[OF_RANK] = row->thread->process->rank + 1,
	};
	return values[column->shows];
}

void emulator_follow_models(struct emulator *emulator, struct thread_row *row)
{
	for (size_t i = 0; i < emulator->layout->column_count; i++) {
		size_t channel = emulator->first_model_channel + i;
		int64_t value = value_of(emulator, row, &emulator->layout->columns[i]);
		if (value != channel_value(&row->channels[channel]))
			emulator_set(emulator, row, channel, value);
	}
}

int64_t emulator_idle_value(const struct emulator *emulator, size_t channel)
{
	if (channel < emulator->first_model_channel)
		return 0;
	enum channel_id id =
		emulator->layout->columns[channel - emulator->first_model_channel].channel;
	return channel_default(id) ? event_info_find(MCV(channel_table[id].model, 'P', 'r'))->value
				   : 0;
}
