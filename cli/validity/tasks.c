/* The tasks of nOS-V, Nanos6 and OpenMP. Types and tasks belong to a process. A
 * task runs as a body, or as several if it is parallel, and a thread's bodies nest. */
#include "cli/base/memory.h"
#include "cli/validity/system.h"

enum { CAN_SUSPEND = 1, CAN_RERUN = 2, CAN_BE_COVERED = 4, IS_PARALLEL = 8 };
enum body_state { BODY_NEW, BODY_RUNNING, BODY_SUSPENDED, BODY_DONE };

struct task {
	uint32_t id;
	unsigned abilities;
	const char *label;
};

struct body {
	const struct task *task;
	enum body_state state;
	struct body *below;
};

struct task_stacks {
	/* By model_index(). */
	struct body *top[3];
	/* OpenMP's tasks and shared work nest with each other, by label. */
	const char **labels;
	size_t label_count;
};

/* One event, and where it acts. */
struct step {
	struct system_process *process;
	struct task_stacks *stacks;
	char model, action;
	uint32_t id, second;
	struct fault *fault;
};

static int model_index(char model)
{
	return model == 'V' ? 0 : model == '6' ? 1 : 2;
}

static uint64_t key_of(const struct step *step, uint32_t id)
{
	return (uint64_t)model_index(step->model) << 32 | id;
}

static bool create_type(struct system *system, const struct step *step, const char *label)
{
	size_t size = strlen(label);
	if (!step->id || size > LABEL_LIMIT)
		return refuse(step->fault, RULE_TASK,
			      "a type needs an id above 0 and a label of at most %d bytes",
			      LABEL_LIMIT);
	void **type = table_slot(&step->process->task_types, key_of(step, step->id));
	if (*type)
		return refuse(step->fault, RULE_TASK, "type %u exists already", step->id);
	*type = table_intern(&system->task_labels, label, size);
	return true;
}

static const char *find_type(const struct step *step, uint32_t id)
{
	const char *label = table_get(&step->process->task_types, key_of(step, id));
	if (!label)
		refuse(step->fault, RULE_TASK, "the process has no type %u", id);
	return label;
}

static bool create_task(const struct step *step)
{
	static const unsigned abilities[] = {CAN_SUSPEND | CAN_RERUN, CAN_SUSPEND | CAN_BE_COVERED,
					     CAN_RERUN | CAN_BE_COVERED};
	const char *label = find_type(step, step->second);
	if (!label)
		return false;
	if (!step->id && step->model == 'P')
		return refuse(step->fault, RULE_TASK, "a task cannot have the id 0");
	struct task *task =
		table_object(&step->process->tasks, key_of(step, step->id), sizeof *task);
	if (task->label)
		return refuse(step->fault, RULE_TASK, "task %u exists already", step->id);
	*task = (struct task){
		step->id, step->action == 'C' ? IS_PARALLEL : abilities[model_index(step->model)],
		label};
	return true;
}

static bool nest_label(const struct step *step, const char *label)
{
	struct task_stacks *stacks = step->stacks;
	if (step->action == 'x') {
		ARRAY_APPEND(stacks->labels, stacks->label_count, label);
		return stacks->label_count <= NESTING_LIMIT ||
		       refuse(step->fault, RULE_NESTING, "nests deeper than %d", NESTING_LIMIT);
	}
	if (!stacks->label_count || stacks->labels[stacks->label_count - 1] != label)
		return refuse(step->fault, RULE_NESTING, "'%s' ends, but is not the innermost",
			      label);
	stacks->label_count--;
	return true;
}

static bool start_body(const struct step *step, struct body *body, struct body **top)
{
	bool reruns = body->state == BODY_DONE && body->task->abilities & CAN_RERUN;
	if (body->state != BODY_NEW && !reruns)
		return refuse(step->fault, RULE_TASK, "task %u has started before", step->id);
	if (*top && (*top)->state == BODY_RUNNING && !((*top)->task->abilities & CAN_BE_COVERED))
		return refuse(step->fault, RULE_TASK, "task %u starts while task %u runs", step->id,
			      (*top)->task->id);
	body->state = BODY_RUNNING;
	body->below = *top;
	*top = body;
	return true;
}

static bool change_body(const struct step *step, struct body *body, struct body **top)
{
	bool resumes = step->action == 'r';
	if (body != *top || body->state != (resumes ? BODY_SUSPENDED : BODY_RUNNING))
		return refuse(step->fault, RULE_TASK,
			      "task %u is not this thread's innermost task, or is not %s", step->id,
			      resumes ? "suspended" : "running");
	if (step->action == 'p' && !(body->task->abilities & CAN_SUSPEND))
		return refuse(step->fault, RULE_TASK, "task %u cannot be suspended", step->id);
	body->state = resumes ? BODY_RUNNING : step->action == 'p' ? BODY_SUSPENDED : BODY_DONE;
	if (body->state == BODY_DONE)
		*top = body->below;
	return true;
}

static bool take_body(const struct step *step)
{
	const struct task *task = table_get(&step->process->tasks, key_of(step, step->id));
	if (!task || !step->id)
		return refuse(step->fault, RULE_TASK, "the process has no task %u", step->id);
	uint32_t body_id = step->model == 'V' ? step->second : 0;
	if (!body_id != !(task->abilities & IS_PARALLEL))
		return refuse(step->fault, RULE_TASK,
			      "task %u has body %u, but only a parallel task has bodies above 0",
			      step->id, body_id);
	uint64_t key[] = {key_of(step, step->id), body_id};
	struct body *body =
		table_object_bytes(&step->process->bodies, key, sizeof key, sizeof *body);
	body->task = task;
	struct body **top = &step->stacks->top[model_index(step->model)];
	return (step->action == 'x' ? start_body : change_body)(step, body, top) &&
	       (step->model != 'P' || nest_label(step, task->label));
}

bool tasks_take(struct system *system, const struct event *event, struct fault *fault)
{
	const struct event_info *info = event_info_find(event->mcv);
	if (!info || info->role < ROLE_TYPE)
		return true;

	struct system_thread *thread = &system->threads[event->stream->index];
	if (!thread->task_stacks)
		thread->task_stacks = allocate(sizeof *thread->task_stacks);
	struct step step = {thread->process,
			    thread->task_stacks,
			    (char)event->mcv,
			    (char)(event->mcv >> 16),
			    event->payload_size >= 4 ? load_u32(event->payload) : 0,
			    event->payload_size >= 8 ? load_u32(event->payload + 4) : 0,
			    fault};
	if (info->role == ROLE_TYPE) {
		char *label = task_type_label(event->payload, event->payload_size);
		bool holds = create_type(system, &step, label);
		free(label);
		return holds;
	}
	if (info->role == ROLE_CREATE)
		return create_task(&step);
	if (info->role != ROLE_SHARE && info->role != ROLE_UNSHARE)
		return take_body(&step);
	const char *label = find_type(&step, step.id);
	return label && nest_label(&step, label);
}

void tasks_free(struct task_stacks *stacks)
{
	if (stacks)
		free(stacks->labels);
	free(stacks);
}
