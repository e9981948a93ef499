/* Not recorded. These keep the load map and the stacks right. */
#include "preload/core/guard.h"
#include "preload/features/omp_runtime.h"
#include "preload/stacks/libunwind.h"
#include "preload/stacks/modules.h"
#include "wrappers/mpi/dispatch.h"
#include "wrappers/wrap.h"

EXPORT(int, dlclose, (void *library))
{
	int result = NEXT(dlclose)(library);
	modules_forget_unloaded();
	omp_runtime_forget();
	mpi_forget_unloaded();
	return result;
}

/* The program's own call is a jump: libc picks the namespace by its caller. */
EXPORT(int, dl_iterate_phdr, (int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument))
{
	if (guard_holds_caller())
		return libunwind_visit_object(visit, argument);
	return NEXT(dl_iterate_phdr)(visit, argument);
}
