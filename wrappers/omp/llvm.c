/* The entry points that clang's code calls in libomp. Each takes a description of
 * its source line, which lies in the calling object, and the runtime's thread number. */
#include "wrappers/omp/omp.h"

#include <alloca.h>
#include <stdarg.h>

/* The runtime's way to call a routine with any number of arguments. */
typedef int invoker(void *routine, int thread, int member, int count, void **arguments,
		    void **frame);

struct invocation {
	invoker *invoke;
	int count;
	void **arguments;
};

static void run_share(const int32_t *thread, const int32_t *member, struct omp_region *region)
{
	const struct invocation *invocation = region->data;
	struct omp_share share;
	void *frame;
	omp_share_begin(&share, region, OMP_ORIGIN);
	invocation->invoke(region->routine, *thread, *member, invocation->count,
			   invocation->arguments, &frame);
	omp_share_end(&share);
}

#define PARALLEL(symbol) \
	EXPORT(void, symbol, (void *line, int32_t count, void *routine, ...)) \
	{ \
		__auto_type start = OMP_NEXT(symbol, routine); \
		struct invocation invocation = {OMP_FIND(__kmp_invoke_microtask, start), count, \
						alloca((count + 1) * sizeof(void *))}; \
		va_list rest; \
		va_start(rest, routine); \
		for (int i = 0; i < count; i++) \
			invocation.arguments[i] = va_arg(rest, void *); \
		va_end(rest); \
		struct omp_region region; \
		omp_region_begin(&region, routine, &invocation, OMP_ORIGIN); \
		start(line, 1, run_share, &region); \
		omp_region_end(&region); \
	}

PARALLEL(__kmpc_fork_call)
PARALLEL(__kmpc_fork_teams)

/* Those that return nothing leave a value that their callers ignore. */
#define WAIT(symbol, name, parameters, arguments) \
	EXPORT(int32_t, symbol, parameters) \
	{ \
		__auto_type function = OMP_NEXT(symbol, line); \
		struct omp_wait wait; \
		omp_wait_begin(&wait, CALL_##name, OMP_ORIGIN); \
		int32_t result = function arguments; \
		omp_wait_end(&wait); \
		return result; \
	}
#define REDUCE(symbol) \
	WAIT(symbol, omp_reduce, \
	     (void *line, int32_t thread, int32_t count, size_t size, void *data, void *combine, \
	      void *lock), \
	     (line, thread, count, size, data, combine, lock))

WAIT(__kmpc_barrier, omp_barrier, (void *line, int32_t thread), (line, thread))
WAIT(__kmpc_cancel_barrier, omp_barrier, (void *line, int32_t thread), (line, thread))
WAIT(__kmpc_end_reduce, omp_reduce, (void *line, int32_t thread, void *lock), (line, thread, lock))
REDUCE(__kmpc_reduce)
REDUCE(__kmpc_reduce_nowait)

#define CRITICAL(symbol, parameters, arguments) \
	EXPORT(void, symbol, parameters) \
	{ \
		__auto_type function = OMP_NEXT(symbol, line); \
		struct omp_wait wait; \
		omp_enter_begin(&wait, lock, OMP_ORIGIN); \
		function arguments; \
		omp_enter_end(&wait, lock); \
	}

CRITICAL(__kmpc_critical, (void *line, int32_t thread, void *lock), (line, thread, lock))
CRITICAL(__kmpc_critical_with_hint, (void *line, int32_t thread, void *lock, uint32_t hint),
	 (line, thread, lock, hint))

EXPORT(void, __kmpc_end_critical, (void *line, int32_t thread, void *lock))
{
	struct omp_wait wait;
	omp_leave_begin(&wait, lock, OMP_ORIGIN);
	OMP_NEXT(__kmpc_end_critical, line)(line, thread, lock);
	omp_wait_end(&wait);
}

EXPORT(void *, __kmpc_omp_task_alloc,
       (void *line, int32_t thread, int32_t flags, size_t size, size_t shared_size, void *routine))
{
	__auto_type function = OMP_NEXT(__kmpc_omp_task_alloc, line);
	return function(line, thread, flags, size, shared_size, omp_task_stand_in(routine));
}
