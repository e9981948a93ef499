#include "preload/features/memory_locks.h"

#include "base/files.h"
#include "base/system.h"
#include "preload/base/own_memory.h"
#include "preload/base/process_state.h"
#include "preload/core/guard.h"
#include "preload/core/upcalls.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

typedef void range_visitor(struct address_range range, void *context);

struct nearest {
	uintptr_t after;
	struct address_range range;
};

static void keep_if_nearer(struct address_range range, void *context)
{
	struct nearest *nearest = context;
	if (range.end > nearest->after && range.start < nearest->range.start)
		nearest->range = range;
}

/* The kernel may have joined a mapping of ours to one of the program's. */
static void visit_without_ours(struct address_range rest, range_visitor *visit, void *context)
{
	while (rest.start < rest.end) {
		struct nearest ours = {rest.start, {rest.end, rest.end}};
		own_memory_visit(keep_if_nearer, &ours);
		if (rest.start < ours.range.start)
			visit((struct address_range){rest.start, ours.range.start}, context);
		rest.start = ours.range.end;
	}
}

/* Each line starts with "START-END ". Returns false without /proc. */
static bool visit_program_memory(range_visitor *visit, void *context)
{
	int maps = file_open(AT_FDCWD, "/proc/thread-self/maps", O_RDONLY);
	char text[4096] = "";
	uintptr_t bounds[2] = {0, 0};
	unsigned column = 0;
	for (long size; (size = SYSTEM(read, maps, text, sizeof text)) > 0;) {
		file_traffic.read_bytes += size;
		for (const char *at = text; at < text + size; at++) {
			if (*at == '\n') {
				/* The vsyscall page is the kernel's, and is not counted. */
				if ((intptr_t)bounds[0] > 0)
					visit_without_ours(
						(struct address_range){bounds[0], bounds[1]}, visit,
						context);
				bounds[0] = bounds[1] = column = 0;
			} else if (*at == '-' || *at == ' ') {
				column++;
			} else if (column < 2) {
				bounds[column] = bounds[column] * 16 +
						 (*at <= '9' ? *at - '0' : *at - 'a' + 10);
			}
		}
	}
	file_close(maps);
	return maps >= 0;
}

static void add_size(struct address_range range, void *total)
{
	*(uint64_t *)total += range.end - range.start;
}

/* As in mlockall, what cannot be locked or filled is no error. */
static void lock(struct address_range range, void *flags)
{
	SYSTEM(mlock2, range.start, range.end - range.start,
	       *(int *)flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
}

static void unlock(struct address_range range, void *unused)
{
	(void)unused;
	SYSTEM(munlock, range.start, range.end - range.start);
}

struct request {
	int flags;
	bool is_done;
};

/* The kernel holds the whole address space against the limit, whatever is to be locked. */
static void lock_piecemeal(struct thread *thread, void *argument)
{
	(void)thread;
	struct request *request = argument;
	struct rlimit limit = {0};
	uint64_t size = 0;
	SYSTEM(prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
	if (!visit_program_memory(add_size, &size) || size > limit.rlim_cur)
		return;
	/* Only this ends an earlier MCL_FUTURE. */
	if (request->flags & MCL_FUTURE)
		SYSTEM(mlockall, request->flags & ~MCL_CURRENT);
	else if (own_memory_avoids_locks)
		SYSTEM(munlockall);
	request->is_done = visit_program_memory(lock, &request->flags);
}

int memory_locks_lock_all(int (*lock_all)(int flags), int flags)
{
	struct thread *thread = thread_current();
	if (!thread)
		return lock_all(flags);
	if (flags & MCL_FUTURE)
		own_memory_avoids_locks = true;
	int saved_errno = errno, result = lock_all(flags);
	if (result == 0 && flags & MCL_CURRENT)
		own_memory_visit(unlock, NULL);
	if (result == 0 || errno != ENOMEM)
		return result;
	struct request request = {flags, false};
	guard_run(thread, lock_piecemeal, &request);
	errno = request.is_done ? saved_errno : ENOMEM;
	return request.is_done ? 0 : -1;
}
