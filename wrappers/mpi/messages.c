/* Point-to-point calls, and the waits and tests that complete them. */
#include "wrappers/mpi/invocation.h"

enum { REQUESTS_ON_STACK = 16 };

static const struct envelope no_envelope = {NULL, NO_PEER, NO_TAG, -1};

/* The sending side if the function has one, as far as the arguments tell. */
static struct envelope addressed(const struct invocation *in, struct communicator *communicator,
				 bool sends)
{
	return (struct envelope){
		communicator, communicator_peer(communicator, sends ? INTEGER('d') : INTEGER('s')),
		sends ? INTEGER('g') : INTEGER('G'), -1};
}

static struct envelope arrived(struct communicator *communicator, struct mpi_status status)
{
	int peer = communicator_peer(communicator, status.source);
	return peer < 0 ? (struct envelope){communicator, NO_PEER, NO_TAG, -1}
			: (struct envelope){communicator, peer, status.tag, status.bytes};
}

/* The source and size of a message are only in its status. */
static void keep_status(struct invocation *in, word *space)
{
	if (HAS('S') && ARGUMENT('S') == mpi.no_status)
		ARGUMENT('S') = (word)space;
}

#define STATUS_SPACE(name) word name[STATUS_SIZE_LIMIT / sizeof(word)]

static struct communicator *describe_entry(struct invocation *in)
{
	struct communicator *communicator = communicator_find(mpi_handle(ARGUMENT('c')));
	struct envelope envelope = addressed(in, communicator, HAS('d'));
	invocation_describe(in, &envelope);
	return communicator;
}

static void post_receive(struct invocation *in, struct communicator *communicator,
			 enum request_kind kind)
{
	struct envelope wanted = addressed(in, communicator, false);
	wanted.bytes = HAS('N') ? invocation_bytes(in, ARGUMENT('N'), ARGUMENT('T'))
				: invocation_bytes(in, ARGUMENT('n'), ARGUMENT('t'));
	/* Receives from MPI_PROC_NULL may all have one handle. */
	if (INTEGER('s') != mpi.null_process)
		request_add(mpi_handle_at(ARGUMENT('r'), 0), kind, &wanted);
	if (HAS('d'))
		return;
	int64_t size = wanted.bytes;
	wanted.bytes = -1;
	invocation_describe(in, &wanted);
	field_list_add(&in->call.fields, FIELD_SIZE, size);
}

int mpi_transfer(struct invocation *in)
{
	STATUS_SPACE(status);
	keep_status(in, status);
	struct communicator *communicator = describe_entry(in);
	int result = invocation_run(in);
	if (result)
		return invocation_end(in, result);
	communicator = invocation_communicator(in, communicator);
	if (HAS('d')) {
		struct envelope sent = addressed(in, communicator, true);
		if (INTEGER('d') != mpi.null_process)
			sent.bytes = invocation_bytes(in, ARGUMENT('n'), ARGUMENT('t'));
		if (!HAS('s'))
			return invocation_end_message(in, &sent);
		invocation_describe(in, &sent);
	}
	if (HAS('r')) {
		post_receive(in, communicator, HAS('d') ? REQUEST_EXCHANGE : REQUEST_RECEIVE);
	} else {
		struct envelope received = arrived(communicator, mpi_status_at(ARGUMENT('S'), 0));
		if (!HAS('d'))
			return invocation_end_message(in, &received);
		invocation_add_message(in, DIRECTION_RECEIVED, &received);
	}
	return invocation_end(in, 0);
}

int mpi_probe(struct invocation *in)
{
	STATUS_SPACE(status);
	keep_status(in, status);
	struct communicator *communicator = describe_entry(in);
	int result = HAS('f') ? invocation_poll(in) : invocation_run(in);
	bool found = !result && (!HAS('f') || POINTEE('f'));
	if (HAS('f') && !invocation_polled(in, found || result))
		return result;
	if (!found)
		return invocation_end(in, result);
	struct envelope waiting =
		arrived(invocation_communicator(in, communicator), mpi_status_at(ARGUMENT('S'), 0));
	if (HAS('m') && waiting.peer >= 0)
		request_add(mpi_handle_at(ARGUMENT('m'), 0), REQUEST_RECEIVE, &waiting);
	int64_t size = waiting.bytes;
	waiting.bytes = -1;
	invocation_describe(in, &waiting);
	if (size >= 0)
		field_list_add(&in->call.fields, FIELD_SIZE, size);
	return invocation_end(in, 0);
}

static struct request *find_request(word handles, size_t index)
{
	return handles ? request_find(mpi_handle_at(handles, index), UINT64_MAX) : NULL;
}

int mpi_receive_matched(struct invocation *in)
{
	struct request *message = find_request(ARGUMENT('m'), 0);
	int result = invocation_run(in);
	if (!message)
		return invocation_end(in, result);
	if (!result && HAS('r'))
		request_add(mpi_handle_at(ARGUMENT('r'), 0), REQUEST_RECEIVE, &message->envelope);
	else if (!result)
		invocation_describe(in, &message->envelope);
	request_remove(message);
	return invocation_end(in, result);
}

int mpi_persist(struct invocation *in)
{
	struct communicator *communicator = describe_entry(in);
	int result = invocation_run(in);
	if (result)
		return invocation_end(in, result);
	communicator = invocation_communicator(in, communicator);
	struct envelope sent = addressed(in, communicator, true);
	if (!HAS('d')) {
		post_receive(in, communicator, REQUEST_PERSISTENT_RECEIVE);
	} else if (sent.peer >= 0) {
		sent.bytes = invocation_bytes(in, ARGUMENT('n'), ARGUMENT('t'));
		request_add(mpi_handle_at(ARGUMENT('r'), 0), REQUEST_PERSISTENT_SEND, &sent);
	}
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

/* A wait or test. It overwrites the handles that it completes, so they are copied first. */
struct completion {
	int count;
	uint64_t serial;
	/* NULL if none of them can be a receive. */
	word *handles;
	bool has_active;
	word space[REQUESTS_ON_STACK * (1 + STATUS_SIZE_LIMIT / sizeof(word))];
};

static void prepare_completion(struct invocation *in, struct completion *all)
{
	all->count = !ARGUMENT('q') ? 0 : HAS('k') ? INTEGER('k') : 1;
	all->serial = request_newest_serial();
	all->handles = NULL;
	all->has_active = false;
	for (int i = 0; i < all->count && !all->has_active; i++)
		all->has_active = mpi_handle_at(ARGUMENT('q'), i) != mpi.null_request;
	if (!all->has_active || !all->serial)
		return;
	size_t count = (size_t)all->count, status_count = HAS('A') ? count : 1;
	size_t size = count * sizeof(word) + status_count * STATUS_SIZE_LIMIT;
	all->handles = size <= sizeof all->space ? all->space : mpi_allocate(size);
	if (!all->handles)
		return;
	for (size_t i = 0; i < count; i++)
		all->handles[i] = mpi_handle_at(ARGUMENT('q'), i);
	word *statuses = HAS('A') ? &ARGUMENT('A') : &ARGUMENT('S');
	if (*statuses == mpi.no_status)
		*statuses = (word)(all->handles + count);

	/* A wait that never returns then shows whom it waits for. */
	const struct request *only = count == 1 ? request_find(*all->handles, all->serial) : NULL;
	if (only) {
		struct envelope wanted = only->envelope;
		wanted.bytes = -1;
		invocation_describe(in, &wanted);
	}
}

static int completed_count(const struct invocation *in, const struct completion *all)
{
	if (!all->has_active || (HAS('f') && !POINTEE('f')))
		return 0;
	/* MPI_UNDEFINED is negative. */
	if (HAS('u'))
		return POINTEE('u') > 0 ? POINTEE('u') : 0;
	return HAS('i') ? POINTEE('i') >= 0 : all->count;
}

static void finish_request(struct invocation *in, struct request *request, struct mpi_status status)
{
	if (request->kind == REQUEST_PERSISTENT_SEND ||
	    (request->kind == REQUEST_PERSISTENT_RECEIVE && !request->is_started))
		return;
	request->is_started = false;
	status.source = status.is_cancelled ? NO_PEER : status.source;
	struct envelope received = request->kind == REQUEST_EXCHANGE
					   ? request->envelope
					   : arrived(request->envelope.communicator, status);
	if (HAS('A'))
		invocation_add_message(in, DIRECTION_RECEIVED, &received);
	else
		invocation_describe(in, &received);
	if (request->kind != REQUEST_PERSISTENT_RECEIVE)
		request_remove(request);
}

static void finish_requests(struct invocation *in, const struct completion *all, int completed,
			    bool some_failed)
{
	for (int i = 0; i < completed; i++) {
		int index = HAS('i') ? ((const int *)ARGUMENT('i'))[i] : i;
		if (index < 0 || index >= all->count)
			continue;
		struct request *request = request_find(all->handles[index], all->serial);
		if (!request)
			continue;
		struct mpi_status status =
			mpi_status_at(HAS('A') ? ARGUMENT('A') : ARGUMENT('S'), i);
		if (!some_failed || !status.error)
			finish_request(in, request, status);
	}
}

/* A receive that failed is over too, and its handle will be given out again. */
static void forget_failed(const struct invocation *in, const struct completion *all)
{
	for (int i = 0; i < all->count; i++) {
		struct request *request = request_find(all->handles[i], all->serial);
		if (request && mpi_handle_at(ARGUMENT('q'), i) != all->handles[i])
			request_remove(request);
	}
}

int mpi_complete(struct invocation *in)
{
	struct completion all;
	prepare_completion(in, &all);
	bool polls = HAS('f') || in->call.id == CALL_MPI_Testsome;
	int result = polls ? invocation_poll(in) : invocation_run(in);
	bool some_failed = HAS('A') && result == mpi.error_in_status;
	int completed = !result || some_failed ? completed_count(in, &all) : 0;
	if (!polls || invocation_polled(in, completed || result)) {
		invocation_describe(in, &no_envelope);
		if (all.handles)
			finish_requests(in, &all, completed, some_failed);
		if (all.handles && result)
			forget_failed(in, &all);
		field_list_add(&in->call.fields, FIELD_COUNT, completed);
		invocation_end(in, result);
	}
	if (all.handles != all.space)
		mpi_free(all.handles);
	return result;
}
