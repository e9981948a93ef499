/* What a call does to descriptors, names and the working directory. */
#include "cli/replay/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define UNNAMED "(unnamed)"

static struct process_state *process_of(const struct call *call)
{
	return process_state(call->thread->process);
}

/* Frees the name. */
static struct file *described(struct replay_state *state, enum file_kind kind, char *name)
{
	struct file *file = file_named(state, kind, name);
	free(name);
	return file;
}

static struct opening *opening_of(struct replay_state *state, const struct call *call,
				  int64_t number)
{
	struct descriptors *table = process_of(call)->descriptors;
	int fd = (int)number;
	if (fd < 0 && fd != AT_FDCWD)
		return NULL;
	struct opening *opening = descriptors_get(table, fd, call->start_ns);
	if (opening || fd == AT_FDCWD || call->error == EBADF || call->effect == EFFECT_CLOSE)
		return opening;
	/* It works, so something that was not traced has opened it. */
	opening = opening_new(
		state, described(state, FILE_UNKNOWN, format_string("descriptor %d", fd)), NULL);
	descriptors_set(state, table, fd, opening, call->end_ns);
	return opening;
}

static struct file *file_of_path(struct replay_state *state, const struct call *call,
				 enum field path, enum field directory)
{
	struct text text = fields_text(call->fields, path);
	bool runs_program = call->effect == EFFECT_EXEC || call->effect == EFFECT_SPAWN;
	/* Such a name is looked up in $PATH. */
	if (runs_program && text.size && !memchr(text.bytes, '/', text.size))
		return described(state, FILE_UNKNOWN, field_to_string(call->fields, path));
	int64_t fd = fields_number(call->fields, directory, AT_FDCWD);
	if (!text.size && fd == AT_FDCWD && call->error)
		return NULL;
	const struct opening *base =
		text.size && text.bytes[0] == '/' ? NULL : opening_of(state, call, fd);
	return file_at(state, base ? base->file : NULL, text);
}

static void install(struct replay_state *state, struct call *call, enum field field,
		    struct opening *opening)
{
	int fd = (int)fields_number(call->fields, field, -1);
	opening_hold(opening);
	if (fd >= 0) {
		descriptors_set(state, process_of(call)->descriptors, fd, opening, call->end_ns);
		if (!call->opening && !fields_has(call->fields, FIELD_FD))
			call->opening = opening;
	}
	opening_release(state, opening);
}

static void install_new(struct replay_state *state, struct call *call, struct file *file)
{
	struct opening *first = opening_new(state, file, call);
	struct opening *second =
		fields_has(call->fields, FIELD_OTHER_FD) ? opening_new(state, file, call) : NULL;
	if (second && file->kind == FILE_PIPE) {
		first->pipe = second->pipe = second->serial;
		state->pipes[first->pipe % PIPE_SLOTS] = (struct pipe_users){.pipe = first->pipe};
	}
	install(state, call, FIELD_NEW_FD, first);
	if (second)
		install(state, call, FIELD_OTHER_FD, second);
}

const struct thread *replay_pipe_reader(const struct replay *replay, uint64_t pipe)
{
	const struct pipe_users *users =
		&((const struct replay_state *)replay)->pipes[pipe % PIPE_SLOTS];
	return users->pipe == pipe ? users->threads[0] : NULL;
}

static void close_descriptor(struct replay_state *state, const struct call *call,
			     struct descriptor *descriptor)
{
	struct descriptors *table = process_of(call)->descriptors;
	/* Otherwise another thread has already been given the number again. */
	if (descriptor && descriptor->fd >= 0 && descriptor->opening &&
	    descriptor->opening == descriptors_get(table, descriptor->fd, call->start_ns))
		descriptors_set(state, table, descriptor->fd, NULL, call->end_ns);
}

static void close_descriptors(struct replay_state *state, const struct call *call)
{
	struct descriptors *table = process_of(call)->descriptors;
	int64_t first = fields_number(call->fields, FIELD_FD, -1);
	if (!fields_has(call->fields, FIELD_LAST_FD)) {
		/* A close that fails in any other way has still closed. */
		if (call->error != EBADF && call->outcome == OUTCOME_RETURNED)
			close_descriptor(state, call, descriptors_find(table, (int)first));
		return;
	}
	if (!call_succeeded(call) ||
	    fields_number(call->fields, FIELD_FLAGS, 0) & CLOSE_RANGE_CLOEXEC)
		return;
	uint32_t last = (uint32_t)call->fields->numbers[FIELD_LAST_FD];
	for (size_t i = 0; i < table->count; i++)
		if (table->items[i].fd >= first && (uint32_t)table->items[i].fd <= last)
			close_descriptor(state, call, &table->items[i]);
}

static void open_path(struct replay_state *state, struct call *call)
{
	struct file *file = call->file ? call->file : call->opening ? call->opening->file : NULL;
	close_descriptors(state, call);
	if (!call_succeeded(call) || !file)
		return;
	if ((fields_number(call->fields, FIELD_OPEN_FLAGS, 0) & O_TMPFILE) == O_TMPFILE)
		file = call->file =
			file_at(state, file, (struct text){UNNAMED, sizeof UNNAMED - 1});
	install_new(state, call, file);
}

static struct file *made_without_path(struct replay_state *state, const struct call *call)
{
	char *name = replay_field_string(state, call->fields, FIELD_NAME);
	switch (call->id) {
	case CALL_pipe:
	case CALL_pipe2:
		return file_named(state, FILE_PIPE, "pipe");
	case CALL_epoll_create:
	case CALL_epoll_create1:
		return file_named(state, FILE_OTHER, "eventpoll");
	case CALL_inotify_init:
	case CALL_inotify_init1:
		return file_named(state, FILE_OTHER, "inotify");
	case CALL_timerfd_create:
		return file_named(state, FILE_OTHER, "timerfd");
	case CALL_memfd_create:
		return described(state, FILE_OTHER, format_string("memfd:%s", name));
	case CALL_shm_open:
		return described(state, FILE_PATH,
				 format_string("/dev/shm/%s", name + strspn(name, "/")));
	default:
		return file_named(state, FILE_OTHER, call->name);
	}
}

static struct file *socket_named(struct replay_state *state, const struct call *call,
				 const char *relation)
{
	char *address = field_to_string(call->fields, FIELD_SOCKET_ADDRESS);
	struct file *file =
		described(state, FILE_SOCKET, format_string("socket %s %s", relation, address));
	free(address);
	return file;
}

/* Connections share the name of the listening socket: peers' ports are noise. */
static void accept_connection(struct replay_state *state, struct call *call)
{
	const struct opening *listener = call->opening;
	bool is_known = listener && listener->file->kind == FILE_SOCKET;
	struct opening *opening = opening_new(
		state, is_known ? listener->file : file_named(state, FILE_SOCKET, "socket"), call);
	opening->domain = listener ? listener->domain : 0;
	install(state, call, FIELD_NEW_FD, opening);
}

/* A file made with O_TMPFILE gets its name from a link to its descriptor. */
static void name_unnamed_file(struct replay_state *state, struct call *call)
{
	static const char prefix[] = "/proc/self/fd/";
	int64_t fd = fields_text(call->fields, FIELD_PATH).size
			     ? -1
			     : fields_number(call->fields, FIELD_DIRECTORY, -1);
	if (strncmp(call->file->name, prefix, sizeof prefix - 1) == 0)
		fd = strtol(call->file->name + sizeof prefix - 1, NULL, 10);
	struct opening *opening = process_opening(call->thread->process, (int)fd);
	if (!opening)
		return;
	call->file = opening->file;
	if ((opening->open_flags & O_TMPFILE) == O_TMPFILE)
		opening_set_file(state, opening, call->to_file);
}

static void apply_success(struct replay_state *state, struct call *call)
{
	const struct fields *fields = call->fields;
	switch (call->effect) {
	case EFFECT_NEW_FD:
		install_new(state, call, made_without_path(state, call));
		break;
	case EFFECT_SOCKET:
		install_new(
			state, call,
			file_named(state, FILE_SOCKET,
				   fields_has(fields, FIELD_OTHER_FD) ? "socket pair" : "socket"));
		break;
	case EFFECT_SPAWN:
		if (fields_has(fields, FIELD_NEW_FD))
			install_new(state, call, file_named(state, FILE_PIPE, "pipe"));
		break;
	case EFFECT_ACCEPT:
		accept_connection(state, call);
		break;
	case EFFECT_DUP:
		install(state, call, FIELD_NEW_FD, call->opening);
		break;
	case EFFECT_RENAME:
		if (call->file && call->to_file)
			file_rename(state, call->file, call->to_file,
				    fields_number(fields, FIELD_FLAGS, 0) & RENAME_EXCHANGE);
		break;
	case EFFECT_LINK:
		if (call->file && call->to_file)
			name_unnamed_file(state, call);
		break;
	case EFFECT_REMOVE:
		if (call->file)
			file_remove(state, call->file);
		break;
	case EFFECT_CHDIR:
		descriptors_set_cwd(state, process_of(call),
				    call->opening ? call->opening->file : call->file, call->end_ns);
		break;
	default:
		break;
	}
}

static void apply_address(struct replay_state *state, struct call *call)
{
	if (!fields_has(call->fields, FIELD_SOCKET_ADDRESS))
		return;
	call->file = socket_named(state, call, call->effect == EFFECT_BIND ? "on" : "to");
	if (call->opening && (call_succeeded(call) || call->error == EINPROGRESS))
		opening_set_file(state, call->opening, call->file);
}

void files_apply_call(struct replay_state *state, struct call *call)
{
	const struct fields *fields = call->fields;
	if (fields_number(fields, FIELD_FD, -1) >= 0)
		call->opening = opening_of(state, call, fields->numbers[FIELD_FD]);
	if (fields_number(fields, FIELD_TO_FD, -1) >= 0)
		call->to_opening = opening_of(state, call, fields->numbers[FIELD_TO_FD]);
	if (fields_has(fields, FIELD_PATH))
		call->file = file_of_path(state, call, FIELD_PATH, FIELD_DIRECTORY);
	if (fields_has(fields, FIELD_TO_PATH))
		call->to_file = file_of_path(state, call, FIELD_TO_PATH, FIELD_TO_DIRECTORY);

	/* The call may replace them in the table; the caller lets go after the hook. */
	struct opening *held = opening_hold(call->opening);
	opening_hold(call->to_opening);
	if (call->effect == EFFECT_CLOSE || call->effect == EFFECT_WAIT_CHILD)
		close_descriptors(state, call);
	else if (call->effect == EFFECT_OPEN)
		open_path(state, call);
	else if (call->effect == EFFECT_CONNECT || call->effect == EFFECT_BIND)
		apply_address(state, call);
	else if (call_succeeded(call))
		apply_success(state, call);
	if (!held)
		opening_hold(call->opening);

	if (call_moves_bytes(call) && call->opening && call->opening->pipe)
		call->partner = pipe_use(state, call->opening, call->thread);
	if (call_moves_bytes(call) && call->to_opening && call->to_opening->pipe)
		call->partner = pipe_use(state, call->to_opening, call->thread);
	if (!call->file && call->opening)
		call->file = call->opening->file;
	if (!call->to_file && call->to_opening)
		call->to_file = call->to_opening->file;
}
