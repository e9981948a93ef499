/* Calls that send, receive or look for one message, or prepare to. */
#include "wrappers/mpi/invocation.h"

/* One side, as far as the arguments tell. */
static struct envelope addressed(const struct invocation *in, bool sends)
{
	return (struct envelope){
		in->communicator,
		communicator_peer(in->communicator, sends ? INTEGER('d') : INTEGER('s')),
		sends ? INTEGER('g') : INTEGER('G'), -1};
}

static struct envelope sent_envelope(const struct invocation *in)
{
	struct envelope sent = addressed(in, true);
	if (INTEGER('d') != mpi.null_process)
		sent.bytes = invocation_bytes(in, ARGUMENT('n'), ARGUMENT('t'));
	return sent;
}

static struct envelope arrived_envelope(const struct invocation *in)
{
	return envelope_arrived(in->communicator, mpi_status_at(ARGUMENT('S'), 0));
}

/* The source and size of a message are only in its status. */
static void keep_status(struct invocation *in, struct status_space *space)
{
	if (HAS('S') && ARGUMENT('S') == mpi.no_status)
		ARGUMENT('S') = (word)space;
}

static void describe_entry(struct invocation *in)
{
	struct envelope envelope = addressed(in, HAS('d'));
	invocation_describe(in, &envelope);
}

static void post_receive(struct invocation *in, enum request_kind kind)
{
	struct envelope wanted = addressed(in, false);
	wanted.bytes = HAS('N') ? invocation_bytes(in, ARGUMENT('N'), ARGUMENT('T'))
				: invocation_bytes(in, ARGUMENT('n'), ARGUMENT('t'));
	/* Receives from MPI_PROC_NULL may all have one handle. */
	if (INTEGER('s') != mpi.null_process)
		request_add(mpi_handle_at(ARGUMENT('r'), 0), kind, &wanted);
	if (!HAS('d'))
		invocation_describe_pending(in, wanted);
}

int mpi_transfer(struct invocation *in)
{
	struct status_space status;
	keep_status(in, &status);
	describe_entry(in);
	int result = invocation_run(in);
	if (result)
		return invocation_end(in, result);
	invocation_learn_communicator(in);
	if (HAS('d')) {
		struct envelope sent = sent_envelope(in);
		if (!HAS('s'))
			return invocation_end_message(in, &sent);
		invocation_describe(in, &sent);
	}
	if (HAS('r')) {
		post_receive(in, HAS('d') ? REQUEST_EXCHANGE : REQUEST_RECEIVE);
	} else {
		struct envelope received = arrived_envelope(in);
		if (!HAS('d'))
			return invocation_end_message(in, &received);
		invocation_add_message(in, DIRECTION_RECEIVED, &received);
	}
	return invocation_end(in, 0);
}

int mpi_probe(struct invocation *in)
{
	struct status_space status;
	keep_status(in, &status);
	describe_entry(in);
	int result = HAS('f') ? invocation_poll(in) : invocation_run(in);
	bool found = !result && (!HAS('f') || POINTEE('f'));
	if (HAS('f') && !invocation_polled(in, found || result))
		return result;
	if (!found)
		return invocation_end(in, result);
	invocation_learn_communicator(in);
	struct envelope waiting = arrived_envelope(in);
	if (HAS('m') && waiting.peer >= 0)
		request_add(mpi_handle_at(ARGUMENT('m'), 0), REQUEST_RECEIVE, &waiting);
	invocation_describe_pending(in, waiting);
	return invocation_end(in, 0);
}

static struct request *find_request(word handles, size_t index)
{
	return handles ? request_find(mpi_handle_at(handles, index), NULL) : NULL;
}

int mpi_receive_matched(struct invocation *in)
{
	/* Removed first: once MPI is done with the handle, another thread may get it. */
	struct request *message = find_request(ARGUMENT('m'), 0);
	if (!message)
		return invocation_end(in, invocation_run(in));
	struct envelope received = request_take(message);
	in->communicator = received.communicator;
	int result = invocation_run(in);
	if (!result && HAS('r'))
		request_add(mpi_handle_at(ARGUMENT('r'), 0), REQUEST_RECEIVE, &received);
	else if (!result)
		invocation_describe(in, &received);
	return invocation_end(in, result);
}

int mpi_persist(struct invocation *in)
{
	describe_entry(in);
	int result = invocation_run(in);
	if (result)
		return invocation_end(in, result);
	invocation_learn_communicator(in);
	if (!HAS('d')) {
		post_receive(in, REQUEST_PERSISTENT_RECEIVE);
		return invocation_end(in, 0);
	}
	struct envelope sent = sent_envelope(in);
	if (sent.peer >= 0)
		request_add(mpi_handle_at(ARGUMENT('r'), 0), REQUEST_PERSISTENT_SEND, &sent);
	return invocation_end(in, 0);
}

int mpi_start(struct invocation *in)
{
	int result = invocation_run(in);
	for (int i = 0; !result && i < (HAS('k') ? INTEGER('k') : 1); i++) {
		struct request *request = find_request(ARGUMENT('q'), i);
		if (request)
			request->is_started = true;
		if (!request || request->kind != REQUEST_PERSISTENT_SEND)
			continue;
		if (HAS('k'))
			invocation_add_message(in, DIRECTION_SENT, &request->envelope);
		else
			invocation_describe(in, &request->envelope);
	}
	return invocation_end(in, result);
}

int mpi_free_request(struct invocation *in)
{
	struct request *request = find_request(ARGUMENT('q'), 0);
	if (request)
		request_remove(request);
	return invocation_end(in, invocation_run(in));
}
