#include "cli/expect/pass.h"
#include "cli/expect/markers.h"

static void on_call(void *context, const struct call *call)
{
	const struct assertion_list *list = context;
	if (markers_made_call(call))
		return;
	history_note_call(call);
	doubts_note_call(call);
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i]->kind->call)
			list->items[i]->kind->call(list->items[i], call);
}

static void on_record(void *context, struct thread *thread, enum record_kind kind,
		      const struct fields *fields, int64_t clock_ns)
{
	const struct assertion_list *list = context;
	if (kind == RECORD_LOSS)
		history_note_loss(thread->process);
	if (markers_have_image(thread->process->image))
		return;
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i]->kind->record)
			list->items[i]->kind->record(list->items[i], thread, kind, fields,
						     clock_ns);
}

static void on_phase(void *context, const struct phase *phase)
{
	(void)context;
	history_note_phase(phase);
}

bool pass_run(struct trace *trace, struct assertion_list *list)
{
	static const struct replay_hooks hooks = {
		.call_end = on_call, .record = on_record, .phase = on_phase};
	struct replay *replay = markers_find(trace) < 0 ? NULL : replay_run(trace, &hooks, list);
	if (!replay)
		return false;
	list->replay = replay;
	for (size_t i = 0; i < list->count; i++) {
		doubts_collect(list->items[i], replay);
		list->items[i]->kind->judge(list->items[i], replay);
	}
	history_clear();
	doubts_clear();
	return true;
}
