/* The exported MPI functions.
 *
 * PMPI_x is wrapped as well as MPI_x because Fortran bindings call one or the
 * other, by library and by module. So Fortran needs no wrappers of its own.
 *
 * Each symbol has the library's first version, and not as its default. The loader
 * gives such a symbol to an import without a version, but dlsym passes over it:
 * a program that looks for MPI that way finds what it would find untraced. */
#include "wrappers/mpi/dispatch.h"
#include "wrappers/wrap.h"

#define PARAMETERS \
	(word a1, word a2, word a3, word a4, word a5, word a6, word a7, word a8, word a9, \
	 word a10, word a11, word a12)

/* The caller has put only the function's own arguments on the stack. */
#define TAKE(letters, n) \
	if (sizeof(letters) > (n)) \
	in.arguments[n] = a##n

#define FORM(symbol, call_id, form, letters) \
	EXPORT_OLD(#symbol, int, symbol, PARAMETERS) \
	{ \
		struct invocation in; \
		TAKE(letters, 1); \
		TAKE(letters, 2); \
		TAKE(letters, 3); \
		TAKE(letters, 4); \
		TAKE(letters, 5); \
		TAKE(letters, 6); \
		TAKE(letters, 7); \
		TAKE(letters, 8); \
		TAKE(letters, 9); \
		TAKE(letters, 10); \
		TAKE(letters, 11); \
		TAKE(letters, 12); \
		in.call.id = call_id; \
		in.call.site = (uintptr_t)__builtin_return_address(0); \
		in.call.frame = (uintptr_t)__builtin_dwarf_cfa(); \
		return (call_id) == CALL_MPI_Send   ? mpi_dispatch_send(&in, form) \
		       : (call_id) == CALL_MPI_Recv ? mpi_dispatch_receive(&in, form) \
						    : mpi_dispatch(&in, form); \
	}

#define MPI(id, name, effect, kind, event, letters) \
	FORM(MPI_##name, id, 0, letters) \
	FORM(PMPI_##name, id, FORM_PROFILING, letters)

#define MPI_LARGE(id, name, effect, kind, event, letters) \
	MPI(id, name, effect, kind, event, letters) \
	FORM(MPI_##name##_c, id, FORM_LARGE, letters) \
	FORM(PMPI_##name##_c, id, FORM_PROFILING | FORM_LARGE, letters)

#include "calls/mpi.def"
