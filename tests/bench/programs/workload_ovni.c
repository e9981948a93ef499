/* The workload as a user of libovni would write it: a pair of marks round each call. */
// needs: ovni
#include "tests/bench/programs/workload.h"

#include <ovni.h>

enum { MARK_TYPE = 1, MARK_WRITE = 1 };

static void emit(const char *mcv, const void *payload, int size)
{
	struct ovni_ev event = {0};
	ovni_ev_set_mcv(&event, mcv);
	ovni_ev_set_clock(&event, ovni_clock_now());
	if (size)
		ovni_payload_add(&event, payload, size);
	ovni_ev_emit(&event);
}

static void begin_thread(void)
{
	static const int32_t on_any_cpu[4] = {-1, -1};
	ovni_thread_init(gettid());
	emit("OHx", on_any_cpu, sizeof on_any_cpu);
}

static void end_thread(void)
{
	emit("OHe", NULL, 0);
	ovni_flush();
	ovni_thread_free();
}

static inline void probe(enum moment moment)
{
	switch (moment) {
	case PROCESS_BEGIN:
		ovni_proc_init(1, "bench", getpid());
		begin_thread();
		ovni_add_cpu(0, 0);
		ovni_mark_type(MARK_TYPE, OVNI_MARK_STACK, "Call");
		break;
	case PROCESS_END:
		end_thread();
		ovni_proc_fini();
		break;
	case THREAD_BEGIN:
		begin_thread();
		break;
	case THREAD_END:
		end_thread();
		break;
	case CALL_BEGIN:
		ovni_mark_push(MARK_TYPE, MARK_WRITE);
		break;
	case CALL_END:
		ovni_mark_pop(MARK_TYPE, MARK_WRITE);
		break;
	case FLUSH:
		ovni_flush();
		break;
	}
}

int main(int argc, char **argv)
{
	return run_workload(argc, argv);
}
