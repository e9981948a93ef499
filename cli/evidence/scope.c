#include "cli/evidence/scope.h"
#include "cli/base/memory.h"
#include "cli/evidence/markers.h"

const char *const narrowing_names[NARROWING_COUNT] = {"path", "thread", "program", "phase"};

void scope_prepare(struct scope *scope)
{
	if (scope->globs[NARROW_PATH])
		scope->path = path_glob_make(scope->globs[NARROW_PATH]);
}

bool scope_has_path(const struct scope *scope, const char *path)
{
	return !scope->globs[NARROW_PATH] || path_glob_matches(&scope->path, path);
}

bool scope_has_file(struct scope *scope, const struct file *file)
{
	if (!scope->globs[NARROW_PATH] || !file)
		return !scope->globs[NARROW_PATH];
	unsigned char *answer = ARRAY_AT(scope->files.items, scope->files.count, file->index);
	if (!*answer)
		*answer = 1 + scope_has_path(scope, file->name);
	return *answer == 2;
}

/* People know a program by the name that they call it: sh and python3 are links. */
static bool runs_program(const struct image *image, const char *glob)
{
	char *called = copy_bytes(image->command, strcspn(image->command, " "));
	bool result = name_matches(glob, image->program) || name_matches(glob, image->path) ||
		      name_matches(glob, called) || name_matches(glob, basename(called));
	free(called);
	return result;
}

bool scope_has_image(struct scope *scope, const struct image *image)
{
	if (!scope->globs[NARROW_PROGRAM])
		return true;
	unsigned char *answer = ARRAY_AT(scope->images.items, scope->images.count, image->index);
	if (!*answer)
		*answer = 1 + runs_program(image, scope->globs[NARROW_PROGRAM]);
	return *answer == 2;
}

bool scope_has_moment(const struct scope *scope, struct moment moment)
{
	return !scope->globs[NARROW_PHASE] || moment_matches(moment, scope->globs[NARROW_PHASE]);
}

bool scope_has_thread(const struct scope *scope, const struct thread *thread)
{
	const char *glob = scope->globs[NARROW_THREAD];
	if (!glob || !thread)
		return !glob;
	/* A shell that execs a mark as its last command takes the mark's name. */
	const struct process *process = thread->process;
	bool is_renamed = thread->tid == process->pid && markers_have_image(process->image);
	return name_matches(glob,
			    is_renamed ? markers_last_own_image(process)->program : thread->name);
}

bool scope_has_process(struct scope *scope, const struct process *process)
{
	const struct image *last = markers_last_own_image(process);
	for (const struct image *image = last; image; image = image->previous)
		if ((image == last || image->birth != BIRTH_FORK) && scope_has_image(scope, image))
			return true;
	return false;
}

bool scope_has_caller(struct scope *scope, const struct call *call)
{
	return scope_has_image(scope, call->image) &&
	       (!scope->globs[NARROW_PHASE] || scope_has_moment(scope, call_moment(call)));
}

bool image_follows_descriptors(const struct image *image)
{
	return image->levels[CALL_open] && image->levels[CALL_close] && image->levels[CALL_dup2];
}

bool scope_has_call(struct scope *scope, const struct call *call)
{
	if (!scope_has_caller(scope, call))
		return false;
	if (!scope->globs[NARROW_PATH])
		return true;
	/* The descriptor may have been closed and reused unseen. */
	if (call->opening && call->effect != EFFECT_OPEN && !image_follows_descriptors(call->image))
		return false;
	return scope_has_file(scope, call->file) || scope_has_file(scope, call->to_file);
}
