/* The part of a trace that a question is about. */
#pragma once

#include "cli/base/paths.h"
#include "cli/base/table.h"
#include "cli/evidence/history.h"

enum narrowing { NARROW_PATH, NARROW_THREAD, NARROW_PROGRAM, NARROW_PHASE, NARROWING_COUNT };

#define BY(narrowing) (1U << NARROW_##narrowing)
#define BY_ANYTHING ((1U << NARROWING_COUNT) - 1)

extern const char *const narrowing_names[NARROWING_COUNT];

struct answers {
	/* By index: 0 until asked, then 1 for no and 2 for yes. */
	unsigned char *items;
	size_t count;
};

struct scope {
	/* NULL where it is not narrowed. */
	const char *globs[NARROWING_COUNT];
	struct path_glob path;
	struct answers files, images;
};

/* Once `globs` is final. */
void scope_prepare(struct scope *scope);

bool scope_has_path(const struct scope *scope, const char *path);
bool scope_has_file(struct scope *scope, const struct file *file);
bool scope_has_image(struct scope *scope, const struct image *image);
bool scope_has_moment(const struct scope *scope, struct moment moment);
/* By its last name, so ask after the pass. */
bool scope_has_thread(const struct scope *scope, const struct thread *thread);
/* Whether it ran a matching program. A fork that only leads to an exec runs none. */
bool scope_has_process(struct scope *scope, const struct process *process);

/* By program and phase; the second also by either of its files. */
bool scope_has_caller(struct scope *scope, const struct call *call);
bool scope_has_call(struct scope *scope, const struct call *call);

bool image_follows_descriptors(const struct image *image);
