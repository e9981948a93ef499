/* Takes in every record but those of calls. */
#include "cli/replay/files.h"
#include "cli/replay/holders.h"
#include "cli/replay/links.h"
#include "cli/replay/mpi/ranks.h"
#include "cli/replay/positions.h"
#include "cli/replay/symbols/places.h"
#include "cli/replay/symbols/scripts.h"

/* A thread whose RECORD_THREAD is missing must not hold records for ever. */
enum { HELD_RECORD_LIMIT = 256 };

static void take_total(int64_t *total, const struct fields *fields, enum field field)
{
	if (fields_number(fields, field, -1) >= 0)
		*total = fields->numbers[field];
}

static void take_usage(struct replay_state *state, struct thread *thread,
		       const struct fields *fields)
{
	if (fields_has(fields, FIELD_NAME))
		thread->name = replay_field_string(state, fields, FIELD_NAME);
	take_total(&thread->cpu_ns, fields, FIELD_CPU_NS);
	take_total(&thread->ready_ns, fields, FIELD_READY_NS);
	take_total(&thread->read_bytes, fields, FIELD_READ_BYTES);
	take_total(&thread->written_bytes, fields, FIELD_WRITTEN_BYTES);
}

/* Where the threads of a process disagree, the greater tells more. */
static int weight_of(enum ending ending)
{
	static const int weights[] = {[ENDING_EXEC] = 1,
				      [ENDING_RUNNING] = 2,
				      [ENDING_KILLED] = 3,
				      [ENDING_EXIT] = 4,
				      [ENDING_SIGNAL] = 5};
	return weights[ending];
}

static void take_end(struct replay_state *state, struct thread *thread, const struct fields *fields)
{
	struct process *process = thread->process;
	int64_t cause = fields_number(fields, FIELD_CAUSE, 0);
	thread->ending = cause >= ENDING_THREAD && cause <= ENDING_RUNNING ? cause : ENDING_THREAD;
	if (thread->ending == ENDING_THREAD || thread->image != process->image)
		return;
	take_total(&process_state(process)->claimed_count, fields, FIELD_THREADS);
	/* An exec that is not traced as a call is described here. */
	if (fields_has(fields, FIELD_PATH))
		process->obstacle = obstacle_of_fields(fields);
	if (weight_of(thread->ending) >= weight_of(process->ending)) {
		process->ending = thread->ending;
		process->status = (int)fields_number(fields, FIELD_STATUS, process->status);
	}
	if (fields_has(fields, FIELD_SIGNAL) &&
	    (!process->fatal_thread || fields_has(fields, FIELD_STACK))) {
		process->fatal_thread = thread;
		if (fields_has(fields, FIELD_STACK))
			process->fatal_stack =
				image_stack(state, process->image, fields->numbers[FIELD_STACK]);
	}
}

static void take_timeout(struct replay_state *state, struct thread *thread,
			 const struct fields *fields)
{
	thread->process->timeout_ns = MAX(fields_number(fields, FIELD_TIMEOUT_NS, 0), 1);
	if (fields_has(fields, FIELD_STACK))
		thread->last_stack =
			image_stack(state, thread->process->image, fields->numbers[FIELD_STACK]);
}

/* /proc may give it another path than the loader did, and the names are kept by path. */
static bool is_known_module(const struct image *image, const struct fields *fields)
{
	if (fields_number(fields, FIELD_CAUSE, 0) != MODULE_SEEN_FROM_OUTSIDE)
		return false;
	const struct module *known =
		places_module(image, (uint64_t)fields_number(fields, FIELD_ADDRESS, 0));
	return known && known->bias == (uint64_t)fields_number(fields, FIELD_BIAS, 0);
}

static void take_stack(struct replay_state *state, struct image *image, const struct fields *fields)
{
	struct stack *stack = image_stack(state, image, fields_number(fields, FIELD_STACK, 0));
	struct text frames = fields_text(fields, FIELD_FRAMES);
	if (stack->frame_count || frames.size < sizeof *stack->frames)
		return;
	free(stack->frames);
	stack->frames = copy_bytes(frames.bytes, frames.size);
	stack->frame_count = frames.size / sizeof *stack->frames;
}

static void take_loss(struct replay_state *state, struct lane *lane, const struct fields *fields)
{
	loss_add(&lane->thread->loss, fields);
	loss_add(&state->replay.loss, fields);
	if (lane->state != LANE_EMPTY && fields_number(fields, FIELD_CALLS, 0)) {
		positions_forget(process_state(lane->thread->process));
		descriptors_forget(state, process_state(lane->thread->process));
	}
}

static void take_audit(struct image *image, const struct fields *fields)
{
	if (!image->is_audited)
		image->lacks_library = fields_number(fields, FIELD_CAUSE, 0) == AUDIT_ALONE;
	image->is_audited = true;
}

static void take_loading(const struct thread *thread, const struct fields *fields, int64_t clock_ns)
{
	struct process *process = thread->process;
	thread->image->is_loading = fields_number(fields, FIELD_CAUSE, 0) != PHASE_END;
	/* A child that a constructor has forked was not loaded. */
	if (thread->image->is_loading || thread->image->birth == BIRTH_FORK)
		return;
	uint64_t before_ns = process->loading_ns < 0 ? 0 : (uint64_t)process->loading_ns;
	process->loading_ns =
		(int64_t)(before_ns + (uint64_t)clock_ns - (uint64_t)thread->image->start_ns);
}

static void take_start_row(struct replay_state *state, const struct process *process,
			   const struct fields *fields)
{
	struct opening *opening =
		process_opening(process, (int)fields_number(fields, FIELD_FD, -1));
	position_take_row(process->image, opening, fields);
	window_name_socket(state, opening);
}

static void take_record(struct replay_state *state, struct lane *lane, enum record_kind kind)
{
	const struct fields *fields = &state->fields;
	struct thread *thread = lane->thread;
	struct process_state *process = process_state(thread->process);
	switch (kind) {
	case RECORD_IMAGE:
		process_start_image(state, lane, fields);
		break;
	case RECORD_AUDIT:
		take_audit(process->process.image, fields);
		break;
	case RECORD_PID_NAMESPACE:
		child_take_namespace(process, fields);
		break;
	case RECORD_LOADING:
		take_loading(thread, fields, lane->now_ns);
		break;
	case RECORD_THREAD:
		thread_describe(state, thread, fields);
		break;
	case RECORD_USAGE:
		take_usage(state, thread, fields);
		window_trim_usage(thread, lane->now_ns);
		break;
	case RECORD_WINDOW:
		window_take_record(state, thread);
		break;
	case RECORD_END:
		take_end(state, thread, fields);
		holders_take_probe(state->holders, thread, fields);
		break;
	case RECORD_TIMEOUT:
		take_timeout(state, thread, fields);
		holders_take_probe(state->holders, thread, fields);
		break;
	case RECORD_MODULE:
		if (!is_known_module(process->process.image, fields))
			process_add_module(state, process->process.image, fields);
		break;
	case RECORD_STACK:
		take_stack(state, process->process.image, fields);
		break;
	case RECORD_SCRIPT_FUNCTION:
		scripts_add_function((uint64_t)fields_number(fields, FIELD_ADDRESS, 0),
				     fields_text(fields, FIELD_NAME),
				     fields_text(fields, FIELD_PATH));
		break;
	case RECORD_FUNCTION:
		library_calls_take_record(state, process->process.image);
		break;
	case RECORD_MEMORY:
		/* Most of the peak and of the faults would lie before the window. */
		if (!process->process.image->is_resumed)
			memory_take_record(&process->process, fields);
		break;
	case RECORD_HEAP:
		heap_take_record(state, process->process.image, lane->now_ns);
		break;
	case RECORD_HEAP_NOTE:
		heap_take_note(state, process->process.image);
		break;
	case RECORD_UNKNOWN_INTERPRETER:
		process->process.image->unknown_interpreter =
			replay_field_string(state, fields, FIELD_NAME);
		break;
	case RECORD_DESCRIPTORS:
		descriptors_begin_listing(state, process,
					  fields_number(fields, FIELD_CAUSE, 0) == LISTING_AT_START
						  ? LISTING_AT_START
						  : LISTING_AT_EXIT);
		process->exiting_thread = process->listing == LISTING_AT_EXIT ? thread : NULL;
		break;
	case RECORD_DESCRIPTOR:
		descriptors_add_row(state, process, (int)fields_number(fields, FIELD_FD, -1),
				    fields_text(fields, FIELD_PATH));
		if (process->listing == LISTING_AT_START)
			take_start_row(state, thread->process, fields);
		break;
	case RECORD_PHASE:
		if (fields_number(fields, FIELD_CAUSE, 0) == PHASE_RESUME)
			positions_forget(process);
		break;
	case RECORD_SENDER:
		child_take_sender(state, thread->process, fields);
		break;
	case RECORD_LOSS:
		take_loss(state, lane, fields);
		break;
	case RECORD_SAMPLING:
		sampling_take(state, process->process.image, fields);
		break;
	case RECORD_BLIND_SPOT:
		blind_spot_take_record(state, process->process.image, fields, lane->now_ns);
		break;
	case RECORD_RECEIVED:
		descriptors_receive(state, thread, fields, lane->now_ns);
		break;
	case RECORD_LIBRARY:
		image_add_library(state, process->process.image, fields);
		break;
	default:
		break;
	}
}

void record_apply(struct replay_state *state, struct lane *lane, enum record_kind kind,
		  const struct event *event)
{
	lane->flush_is_drain &= kind != RECORD_NOTHING;
	if (kind == RECORD_NOTHING || !record_kind_name(kind))
		return;
	if (lane->state == LANE_EMPTY && lane->thread) {
		/* Its thread is over, but a loss must still be counted. */
		if (kind == RECORD_LOSS)
			take_loss(state, lane, &state->fields);
		return;
	}
	if (lane->state == LANE_EMPTY)
		lane_start_thread(state, lane);
	take_record(state, lane, kind);

	bool precedes_thread = kind == RECORD_PID_NAMESPACE || kind == RECORD_IMAGE ||
			       kind == RECORD_MODULE || kind == RECORD_STACK ||
			       kind == RECORD_SCRIPT_FUNCTION ||
			       kind == RECORD_UNKNOWN_INTERPRETER || kind == RECORD_SAMPLING ||
			       kind == RECORD_WINDOW;
	if (lane->state == LANE_STARTING && precedes_thread &&
	    lane->held_count < HELD_RECORD_LIMIT) {
		if (state->hooks.record)
			ARRAY_APPEND(lane->held, lane->held_count,
				     (struct held_record){
					     copy_bytes(event->payload, event->payload_size),
					     event->payload_size, lane->now_ns});
		return;
	}
	if (lane->state == LANE_STARTING)
		lane_run(state, lane);
	if (kind == RECORD_SAMPLE) {
		sample_take(state, lane);
		return;
	}
	if (kind == RECORD_USAGE)
		sample_take_rest(state, lane);
	phases_take_record(&state->phases, lane->stream, lane->thread, kind, &state->fields,
			   lane->now_ns);
	if (state->hooks.record)
		state->hooks.record(state->context, lane->thread, kind, &state->fields,
				    lane->now_ns);
	if (state->ranks)
		ranks_record(state->ranks, lane->thread, kind, &state->fields);
	if (state->links)
		links_record(state->links, lane->thread, kind, &state->fields);
}
