#include "cli/evidence/history.h"
#include "cli/base/memory.h"
#include "cli/base/table.h"

#include <sys/wait.h>

struct phase_name {
	struct time_span span;
	size_t open_count;
};

struct pauses {
	struct time_span *spans;
	size_t count;
};

static struct table names, pauses_by_process, losers, origins;

static struct phase_name *name_of(const struct phase *phase)
{
	return table_object_bytes(&names, phase->name, strlen(phase->name),
				  sizeof(struct phase_name));
}

static struct pauses *pauses_of(const struct phase *phase)
{
	return table_object(&pauses_by_process, phase->thread->process->index,
			    sizeof(struct pauses));
}

void history_note_phase_begin(void *context, const struct phase *phase)
{
	(void)context;
	if (phase->is_loading)
		return;
	struct time_span span = {phase->start_ns, INT64_MAX};
	if (phase->kind == PHASE_IS_PAUSE) {
		struct pauses *pauses = pauses_of(phase);
		ARRAY_APPEND(pauses->spans, pauses->count, span);
		return;
	}
	size_t known_count = names.count;
	struct phase_name *name = name_of(phase);
	if (names.count == known_count)
		span.start_ns = name->span.start_ns;
	*name = (struct phase_name){span, name->open_count + 1};
}

/* Whether the trace stops while the phase may go on. */
static bool outlasts_trace(const struct phase *phase)
{
	enum ending ending = phase->thread->ending;
	bool thread_may_go_on = !ending || ending == ENDING_RUNNING || ending == ENDING_KILLED;
	return !phase->ender && (phase->kind == PHASE_IS_MARK || thread_may_go_on);
}

void history_note_phase_end(void *context, const struct phase *phase)
{
	(void)context;
	if (phase->kind == PHASE_IS_PAUSE) {
		struct pauses *pauses = pauses_of(phase);
		pauses->spans[pauses->count - 1].end_ns = phase->end_ns;
	} else if (!phase->is_loading && !outlasts_trace(phase) &&
		   --name_of(phase)->open_count == 0) {
		name_of(phase)->span.end_ns = phase->end_ns;
	}
}

bool history_phase_span(struct filter *filter, struct time_span *span)
{
	*span = (struct time_span){INT64_MAX, INT64_MIN};
	TABLE_FOR_EACH (entry, &names) {
		const struct phase_name *name = entry->value;
		if (filter_name(filter, FILTER_PHASE, 0, entry->key))
			*span = span_around(*span, name->span);
	}
	return span->start_ns <= span->end_ns;
}

bool history_paused_during(const struct process *process, struct time_span span)
{
	const struct pauses *pauses = table_get(&pauses_by_process, process->index);
	for (size_t i = 0; pauses && i < pauses->count; i++)
		if (pauses->spans[i].start_ns < span.end_ns &&
		    pauses->spans[i].end_ns > span.start_ns)
			return true;
	return false;
}

void history_note_loss(const struct process *process)
{
	*table_slot(&losers, process->index) = (void *)process;
}

bool history_may_lack_calls(const struct process *process)
{
	return table_get(&losers, process->index) || table_get(&pauses_by_process, process->index);
}

/* A handle belongs to a process, and a pid to a loom. */
static struct origin **origin_slot(const struct process *process, const char *loom, uint64_t id)
{
	char *key = format_string("%p %s %llx", (const void *)process, loom ? loom : "",
				  (unsigned long long)id);
	void **slot = table_slot_bytes(&origins, key, strlen(key));
	free(key);
	return (struct origin **)slot;
}

static void add_origin(struct origin **slot, const struct call *call)
{
	struct origin *origin = allocate(sizeof *origin);
	*origin = (struct origin){
		.thread = call->thread,
		.site = site_of(call),
		.clock_ns = call->start_ns,
		.moment = call_moment(call),
		.previous = *slot,
	};
	*slot = origin;
}

void history_note_call(const struct call *call)
{
	if (call->error)
		return;
	const struct process *process = call->thread->process;
	if (call->effect == EFFECT_CREATE_THREAD && fields_has(call->fields, FIELD_THREAD))
		add_origin(origin_slot(process, NULL, call->fields->numbers[FIELD_THREAD]), call);
	int64_t pid = fields_number(call->fields, FIELD_PID, 0);
	if (pid <= 0)
		return;
	struct origin **slot = origin_slot(NULL, process->loom, pid_key(process, pid));
	int status = (int)fields_number(call->fields, FIELD_STATUS, 0);
	if (call->effect == EFFECT_FORK || call->effect == EFFECT_SPAWN)
		add_origin(slot, call);
	else if (*slot && call->effect == EFFECT_WAIT_CHILD)
		(*slot)->reaped |= WIFEXITED(status) || WIFSIGNALED(status);
	else if (*slot && call_is(call->id, TRAIT_SIGNALS))
		(*slot)->signalled |= fields_number(call->fields, FIELD_SIGNAL, 0) != 0;
}

static const struct origin *latest_before(const struct origin *origin, int64_t start_ns)
{
	while (origin && origin->clock_ns > start_ns)
		origin = origin->previous;
	return origin;
}

const struct origin *history_origin_of_pid(const struct process *parent, int pid)
{
	return *origin_slot(NULL, parent->loom, pid_key(parent, pid));
}

const struct origin *history_origin_of_process(const struct process *process)
{
	const char *loom = (process->parent ? process->parent : process)->loom;
	return latest_before(*origin_slot(NULL, loom, process_key_for_parent(process)),
			     process->start_ns);
}

const struct origin *history_origin_of_thread(const struct thread *thread)
{
	const struct process *process = thread->process;
	if (thread->tid == process->pid)
		return history_origin_of_process(process);
	if (!thread->creator)
		return NULL;
	return latest_before(*origin_slot(process, NULL, thread->handle), thread->start_ns);
}

static void free_pauses(void *pauses)
{
	free(((struct pauses *)pauses)->spans);
	free(pauses);
}

static void free_origins(void *latest)
{
	for (struct origin *origin = latest, *previous; origin; origin = previous) {
		previous = origin->previous;
		free(origin);
	}
}

void history_clear(void)
{
	table_clear(&names, free);
	table_clear(&pauses_by_process, free_pauses);
	table_clear(&losers, NULL);
	table_clear(&origins, free_origins);
}
