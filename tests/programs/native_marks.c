/* A program that writes its own trace through libovni: marks, MPI and a jumbo.
 * Given an argument, it flushes, prints a line and waits for the end of its
 * input before the second half. */
// needs: ovni
#include "check.h"

#include <ovni.h>
#include <stdio.h>
#include <unistd.h>

enum { STAGE = 1, STEP = 2, ROUND = 3 };

static void emit(const char *mcv, const void *payload, int size)
{
	struct ovni_ev event = {0};
	ovni_ev_set_mcv(&event, mcv);
	ovni_ev_set_clock(&event, ovni_clock_now());
	if (mcv[1] == 'Y') {
		ovni_ev_jumbo_emit(&event, payload, (uint32_t)size);
		return;
	}
	if (size)
		ovni_payload_add(&event, payload, size);
	ovni_ev_emit(&event);
}

static void work(int64_t stage)
{
	ovni_mark_push(STAGE, stage);
	for (int round = 1; round <= 3; round++) {
		ovni_mark_set(ROUND, round);
		ovni_mark_push(STEP, 10 + round);
		emit("MS[", NULL, 0);
		emit("MS]", NULL, 0);
		ovni_mark_pop(STEP, 10 + round);
	}
	ovni_mark_pop(STAGE, stage);
}

int main(int argc, char **argv)
{
	ovni_proc_init(1, "node", getpid());
	ovni_thread_init(getpid());
	ovni_thread_require("mpi", "1.0.0");
	ovni_thread_require("nosv", "2.0.0");
	ovni_add_cpu(0, 0);
	ovni_mark_type(STAGE, OVNI_MARK_STACK, "stage");
	ovni_mark_label(STAGE, 1, "solve");
	ovni_mark_label(STAGE, 2, "save");
	ovni_mark_type(STEP, OVNI_MARK_STACK, "step");
	ovni_mark_type(ROUND, 0, "round");
	ovni_attr_flush();

	emit("OHx", (int32_t[]){0, -1, 0, 0}, 16);
	emit("VYc", "\1\0\0\0kind", 9);
	work(1);
	if (argc > 1) {
		ovni_flush();
		CHECK(puts(argv[1]) >= 0 && fflush(stdout) == 0);
		CHECK(getchar() == EOF);
	}
	work(2);
	emit("OHe", NULL, 0);
	ovni_flush();
	ovni_thread_free();
	ovni_proc_fini();
	return 0;
}
