/* ovni_client LIBRARY: traces itself with the stock libovni, flushes in the
 * middle of an MPI call, prints "ready", and aborts at the end of its input. */
#include "tests/programs/check.h"
#include "writer/format/event.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static void *library;

static void *find(const char *name)
{
	void *function = dlsym(library, name);
	CHECK(function);
	return function;
}

static void emit(uint32_t mcv, const void *payload, size_t size)
{
	uint8_t event[EVENT_HEADER_SIZE + EVENT_PAYLOAD_LIMIT];
	event_put(event, mcv, ((uint64_t(*)(void))find("ovni_clock_now"))(), payload, size);
	((void (*)(void *))find("ovni_ev_emit"))(event);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2 && (library = dlopen(argv[1], RTLD_NOW)));
	((void (*)(int, const char *, int))find("ovni_proc_init"))(1, "node.1", getpid());
	((void (*)(int))find("ovni_thread_init"))(getpid());
	((void (*)(int, int))find("ovni_add_cpu"))(0, 0);
	((void (*)(const char *, const char *))find("ovni_thread_require"))("mpi", "1.0.0");
	((void (*)(int, long, const char *))find("ovni_mark_type"))(7, 1, "Step");
	emit(EVENT_THREAD_START, (int32_t[]){0, -1, 0, 0}, 16);
	((void (*)(int, int64_t))find("ovni_mark_push"))(7, 1);
	emit(MCV('M', 'S', '['), NULL, 0);
	((void (*)(void))find("ovni_flush"))();

	char byte;
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	abort();
}
