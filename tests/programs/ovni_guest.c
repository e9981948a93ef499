/* ovni_guest SCENE [LOOM]: traces itself through libovni, between calls of libc. */
// needs: ovni
#include "check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ovni.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STAGE = 1, ROUNDS = 3000, SWITCHES = 1000, LARGE = 1 << 20 };

static int sink;

static void emit_at(const char *mcv, uint64_t clock_ns, const void *payload, int size)
{
	struct ovni_ev event = {0};
	ovni_ev_set_mcv(&event, mcv);
	ovni_ev_set_clock(&event, clock_ns);
	if (size)
		ovni_payload_add(&event, payload, size);
	ovni_ev_emit(&event);
}

static void emit(const char *mcv)
{
	emit_at(mcv, ovni_clock_now(), NULL, 0);
}

static void call(void)
{
	CHECK(pwrite(sink, "", 1, 0) == 1);
}

static void wait_briefly(void)
{
	CHECK(poll(NULL, 0, 1) == 0);
}

static void start_on(int32_t cpu)
{
	emit_at("OHx", ovni_clock_now(), (int32_t[]){cpu, -1, 0, 0}, 16);
}

static void *run_stages(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		ovni_mark_push(STAGE, 1);
		/* Stamped before our call, and emitted after it. */
		uint64_t early_ns = ovni_clock_now();
		call();
		emit_at("MS[", early_ns, NULL, 0);
		emit("MS]");
		ovni_mark_pop(STAGE, 1);
	}
	wait_briefly();
	emit("OHp");
	wait_briefly();
	emit("OHr");
	return unused;
}

static void *work(void *unused)
{
	ovni_thread_init(gettid());
	start_on(1);
	run_stages(NULL);
	emit("OHe");
	ovni_flush();
	ovni_thread_free();
	CHECK(!ovni_thread_isready());
	return unused;
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void in_thread(void *(*routine)(void *))
{
	pthread_t thread;
	CHECK(!pthread_create(&thread, NULL, routine, NULL) && !pthread_join(thread, NULL));
}

static void use_attributes(void)
{
	static const char odd[] = "tab\t \"quote\" \\ \x01 \xc3\xa9";
	ovni_attr_set_str("test.text", odd);
	const char *lent = ovni_attr_get_str("test.text");
	ovni_attr_set_double("test.number", 1);
	ovni_attr_set_double("test.number", -0.1);
	ovni_attr_set_boolean("test.a \"key\"", 1);
	ovni_attr_set_json("test.tree",
			   "{ \"list\": [1, {}, [] ],\n \"word\": \"\\u00e9 \\ud83d\\ude00\" }");
	ovni_attr_set_boolean("test.tree.added", 0);
	CHECK(!strcmp(lent, odd) && ovni_attr_get_double("test.number") == -0.1);
	CHECK(ovni_attr_get_boolean("test.a \"key\"") && !ovni_attr_get_boolean("test.tree.added"));
	CHECK(!strcmp(ovni_attr_get_str("test.tree.word"), "\xc3\xa9 \xf0\x9f\x98\x80"));
	CHECK(ovni_attr_has("ovni.loom") && !ovni_attr_has("test.tex") &&
	      !ovni_attr_has("test.text.x"));
	char *list = ovni_attr_get_json("test.tree.list");
	CHECK(!strcmp(list, "[1,{},[]]"));
	free(list);
	ovni_attr_flush();
}

static void emit_unordered(void)
{
	uint64_t past_ns = ovni_clock_now();
	while (ovni_clock_now() < past_ns + 2 * SWITCHES + 2)
		continue;
	call();
	emit("OU[");
	for (int i = 1; i <= SWITCHES; i++) {
		emit_at("KCO", past_ns + 2 * i, NULL, 0);
		call();
		emit_at("KCI", past_ns + 2 * i + 1, NULL, 0);
	}
	emit("OU]");
}

static void emit_large(void)
{
	static uint8_t data[LARGE];
	struct ovni_ev event = {0};
	ovni_ev_set_mcv(&event, "OB.");
	ovni_ev_set_clock(&event, ovni_clock_now());
	ovni_ev_jumbo_emit(&event, data, sizeof data);
	call();
}

static void fork_child(void)
{
	int status;
	if (fork() == 0) {
		call();
		_exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
}

static void die(int number)
{
	ovni_mark_push(STAGE, 1);
	emit("MR[");
	emit("OHp");
	raise(number);
}

static void begin(const char *loom, bool past_loader)
{
	/* As in a program that has libovni linked in, the first call is not ours to see. */
	void (*init)(int, const char *, int) = ovni_proc_init;
	if (past_loader)
		CHECK(init = dlsym(dlopen("libovni.so.1", RTLD_NOW | RTLD_NOLOAD),
				   "ovni_proc_init"));
	init(7, loom, getpid());
	ovni_thread_init(gettid());
	ovni_add_cpu(0, 40);
	ovni_add_cpu(1, 41);
	ovni_thread_require("mpi", "1.0.0");
	ovni_thread_require("kernel", "1.0.0");
	ovni_mark_type(STAGE, OVNI_MARK_STACK, "Stage");
	ovni_mark_label(STAGE, 1, "solve");
	start_on(0);
}

/* As libovni allowed up to 1.10: no thread yet, no model required, and a second life. */
static void follow_old_rules(void)
{
	ovni_proc_init(7, "node.1", getpid());
	ovni_proc_set_rank(2, 4);
	ovni_add_cpu(0, 40);
	ovni_add_cpu(1, 41);
	for (int life = 0; life < 2; life++) {
		ovni_thread_init(gettid());
		start_on(life);
		emit("MS[");
		call();
		emit("MS]");
		emit("OHe");
		ovni_thread_free();
	}
	ovni_proc_fini();
}

int main(int argc, char **argv)
{
	CHECK(argc >= 2 && (sink = open("/dev/null", O_WRONLY)) >= 0);
	const char *scene = argv[1];
	if (!strcmp(scene, "old")) {
		follow_old_rules();
		return 0;
	}
	in_thread(do_nothing);
	call();
	begin(argc > 2 ? argv[2] : "node.1", !strcmp(scene, "unseen"));
	if (strcmp(scene, "unseen") != 0)
		ovni_proc_set_rank(2, 4);
	use_attributes();

	if (!strcmp(scene, "threads") || !strcmp(scene, "unseen")) {
		in_thread(work);
		run_stages(NULL);
	} else if (!strcmp(scene, "unordered")) {
		emit_unordered();
	} else if (!strcmp(scene, "large")) {
		emit_large();
	} else if (!strcmp(scene, "fork")) {
		fork_child();
	} else if (!strcmp(scene, "kill") || !strcmp(scene, "term")) {
		die(*scene == 'k' ? SIGKILL : SIGTERM);
	} else if (!strcmp(scene, "paused")) {
		emit("OHp");
		raise(SIGKILL);
	} else if (!strcmp(scene, "type90")) {
		ovni_mark_type(90, 0, "Ninety");
		ovni_mark_set(90, 5);
	} else if (!strcmp(scene, "misuse")) {
		ovni_attr_get_double("test.text");
	}
	emit("OHe");
	ovni_flush();
	ovni_thread_free();
	ovni_proc_fini();
	call();
	if (!strcmp(scene, "exec"))
		CHECK(execlp("true", "true", NULL) == 0);
	return 0;
}
