#include "wrappers/mpi/invocation.h"

#include "preload/emit.h"
#include "preload/environment.h"
#include "preload/loader.h"
#include "wrappers/mpi/quick.h"
#include "writer/builder.h"
#include "writer/clock.h"
#include "writer/mpi_event.h"

#include <errno.h>

/* MPI_ERR_OTHER in MPICH. To Open MPI's callers it is an error too. */
enum { ERROR_NO_LIBRARY = 15 };

static const struct row {
	uint8_t kind, parameter_count;
	char letters[PARAMETER_LIMIT + 1];
} rows[MPI_CALL_LIMIT] = {
#define MPI(id, name, effect, kind, event, letters) \
	[(id)-FIRST_MPI_CALL] = {KIND_##kind, sizeof(letters) - 1, letters},
#define MPI_LARGE MPI
#include "calls/mpi.def"
};

static struct function {
	void *_Atomic next[FORM_COUNT];
	uint8_t places[LETTER_COUNT];
} functions[MPI_CALL_LIMIT];

static __attribute__((noinline)) void *resolve(unsigned id, unsigned form)
{
	struct function *function = &functions[id - FIRST_MPI_CALL];
	const char *letters = rows[id - FIRST_MPI_CALL].letters;
	for (uint8_t i = 0; letters[i]; i++)
		if (letters[i] != '.')
			function->places[letters[i] - FIRST_LETTER] = i + 1;
	char symbol[sizeof call_table[0].name + 4];
	struct builder builder = BUILDER_ON(symbol);
	builder_add(&builder, "%s%s%s", form & FORM_PROFILING ? "P" : "", call_table[id].name,
		    form & FORM_LARGE ? "_c" : "");
	void *next = loader_find_next(symbol, NULL);
	/* Until MPI has started, what we found may be a stub that is unloaded again.
	 * Paired with the load in mpi_dispatch(), which goes on to read `places`. */
	if (mpi.started)
		atomic_store_explicit(&function->next[form], next, memory_order_release);
	return next;
}

int invocation_pass(struct invocation *in)
{
	typedef int few(word, word, word, word, word, word);
	typedef int many(word, word, word, word, word, word, word, word, word, word, word, word);
	const word *a = in->arguments;
	if (in->parameter_count <= 6)
		return ((few *)in->function)(a[1], a[2], a[3], a[4], a[5], a[6]);
	return ((many *)in->function)(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
				      a[11], a[12]);
}

static int handle(struct invocation *in, enum mpi_kind kind)
{
	switch (kind) {
	case KIND_INIT:
		return mpi_init(in);
	case KIND_TRANSFER:
		return mpi_transfer(in);
	case KIND_PROBE:
		return mpi_probe(in);
	case KIND_MATCHED:
		return mpi_receive_matched(in);
	case KIND_PERSIST:
		return mpi_persist(in);
	case KIND_START:
		return mpi_start(in);
	case KIND_FREE_REQUEST:
		return mpi_free_request(in);
	case KIND_COMPLETE:
		return mpi_complete(in);
	case KIND_COLLECTIVE:
		return mpi_collective(in);
	case KIND_DERIVE:
		return mpi_derive(in);
	case KIND_FREE_COMMUNICATOR:
		return mpi_free_communicator(in);
	default:
		return mpi_plain(in);
	}
}

/* A callback, or an untraced thread, may free what a recorded call has made. */
static int pass_unrecorded(struct invocation *in, enum mpi_kind kind)
{
	in->thread = NULL;
	bool frees = kind == KIND_FREE_COMMUNICATOR || kind == KIND_FREE_REQUEST;
	return frees ? handle(in, kind) : invocation_pass(in);
}

int mpi_dispatch(struct invocation *in, unsigned form)
{
	struct call *call = &in->call;
	const struct row *row = &rows[call->id - FIRST_MPI_CALL];
	struct function *function = &functions[call->id - FIRST_MPI_CALL];
	in->function = atomic_load_explicit(&function->next[form], memory_order_acquire);
	if (!in->function && !(in->function = resolve(call->id, form)))
		return ERROR_NO_LIBRARY;
	in->arguments[0] = 0;
	in->places = function->places;
	in->form = form;
	in->parameter_count = row->parameter_count;
	in->poll_start_ns = 0;
	if (!mpi.started && row->kind != KIND_INIT)
		return invocation_pass(in);

	call_prepare(call, call->id, mpi_entry_mcv(call->id), (void *)call->site,
		     (void *)call->frame);
	struct thread *thread = in->thread = thread_current();
	if (!thread || thread->mpi.frame > call->frame ||
	    (form & FORM_PROFILING && mpi_library_is_caller(call->site)))
		return pass_unrecorded(in, row->kind);
	thread->mpi.frame = call->frame;
	thread->mpi.shows_io = row->kind == KIND_INIT || row->kind == KIND_WITH_IO;
	in->communicator = HAS('c') ? communicator_find(mpi_handle(ARGUMENT('c'))) : NULL;
	int result = handle(in, row->kind);
	communicator_release(in->communicator);
	thread->mpi.frame = 0;
	return result;
}

static void enter(struct invocation *in)
{
	if (in->thread && settings.levels[in->call.id] != LEVEL_OFF &&
	    !quick_enter_mpi(in->thread, &in->call))
		call_enter(&in->call);
}

int invocation_run(struct invocation *in)
{
	enter(in);
	if (in->call.thread)
		in->thread->mpi.is_polling = false;
	return invocation_pass(in);
}

int invocation_poll(struct invocation *in)
{
	struct thread *thread = in->thread;
	if (!thread->mpi.is_polling)
		return invocation_run(in);
	/* With no call open, the library's own would take the short cut past our filter. */
	uint64_t quick_limit = thread->quick_limit;
	thread->quick_limit = 0;
	in->poll_start_ns = clock_now();
	int result = invocation_pass(in);
	if (!thread->quick_limit && quick_limit <= thread->appender.limit)
		thread->quick_limit = quick_limit;
	return result;
}

bool invocation_polled(struct invocation *in, bool is_fruitful)
{
	struct thread_mpi *state = &in->thread->mpi;
	state->is_polling = !is_fruitful;
	if (!in->poll_start_ns)
		return true;
	int64_t duration_ns = (int64_t)(clock_now() - in->poll_start_ns);
	state->poll_ns += duration_ns > 0 ? duration_ns : 0;
	state->polls += !is_fruitful;
	if (is_fruitful)
		enter(in);
	return is_fruitful;
}

int invocation_end(struct invocation *in, int result)
{
	if (!in->call.thread)
		return result;
	struct thread_mpi *state = &in->thread->mpi;
	if (state->polls || state->poll_ns) {
		field_list_add(&in->call.fields, FIELD_POLLS, state->polls);
		field_list_add(&in->call.fields, FIELD_POLL_NS, state->poll_ns);
		state->polls = state->poll_ns = 0;
	}
	call_leave(&in->call, result, result ? EIO : 0);
	return result;
}

int invocation_end_message(struct invocation *in, const struct envelope *envelope)
{
	if (!in->call.thread)
		return 0;
	const struct thread_mpi *state = &in->thread->mpi;
	if (!state->polls && !state->poll_ns && envelope->communicator &&
	    !envelope->communicator->id &&
	    quick_leave_message(&in->call, envelope->peer, envelope->tag, envelope->bytes))
		return 0;
	invocation_describe(in, envelope);
	return invocation_end(in, 0);
}

void invocation_describe_pending(struct invocation *in, struct envelope envelope)
{
	int64_t size = envelope.bytes;
	envelope.bytes = -1;
	invocation_describe(in, &envelope);
	if (size >= 0)
		field_list_add(&in->call.fields, FIELD_SIZE, size);
}

void invocation_add_message(struct invocation *in, enum direction direction,
			    const struct envelope *envelope)
{
	if (!in->call.thread || envelope->peer < 0)
		return;
	struct field_list fields;
	envelope_to_fields(envelope, &fields);
	field_list_add(&fields, FIELD_CAUSE, direction);
	emit_record(in->thread, RECORD_MESSAGE, &fields, 0);
}

void invocation_learn_communicator(struct invocation *in)
{
	if (!in->communicator && HAS('c'))
		in->communicator = communicator_learn(mpi_handle(ARGUMENT('c')), NULL);
}

int64_t invocation_bytes(const struct invocation *in, word count, word datatype)
{
	int64_t items = in->form & FORM_LARGE ? (int64_t)count : (int)count, size = 0, bytes;
	/* With no items, MPI need not have looked at the datatype. */
	if (items > 0)
		mpi.type_size(datatype, &size);
	return __builtin_mul_overflow(items, size, &bytes) ? -1 : bytes;
}
