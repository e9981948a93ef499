/* Without arguments: prints whether it finds MPI and the other libraries that we wrap,
 * in the ways that programs look for them.
 * With one: calls the stub that the test has preloaded. */
#include <dlfcn.h>
#include <stdio.h>

int MPI_Init(int *argc, char ***argv) __attribute__((weak));
int MPI_Barrier(int communicator) __attribute__((weak));
int MPI_Initialized(int *flag) __attribute__((weak));
void GOMP_barrier(void) __attribute__((weak));
void ovni_proc_fini(void) __attribute__((weak));

static int (*volatile in_data)(int) = MPI_Barrier;

int main(int argc, char **argv)
{
	if (argc == 1) {
		printf("%d %d %d\n", dlsym(RTLD_DEFAULT, "MPI_Init") != NULL,
		       dlsym(RTLD_DEFAULT, "PMPI_Send") != NULL, MPI_Initialized != NULL);
		printf("%d %d %d %d\n", MPI_Init != NULL, in_data != NULL, GOMP_barrier != NULL,
		       ovni_proc_fini != NULL);
		return 0;
	}
	int result = MPI_Init(&argc, &argv);
	printf("%d %d %d\n", result, argc, MPI_Barrier(41));
	return 0;
}
