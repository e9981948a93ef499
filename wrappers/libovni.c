#include "wrappers/libovni.h"

#include "base/builder.h"
#include "base/system.h"
#include "preload/base/loader.h"
#include "preload/base/warning.h"
#include "preload/core/guard.h"
#include "writer/clock.h"
#include "writer/placement.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { LOOM_LIMIT = 512, MARK_IS_STACK = 1, KEY_SIZE = 128, LAST_OLD_MINOR = 10 };

__thread struct guest *this_guest;
static __thread bool has_left;

/* A forked child keeps this, as it would libovni's own. */
static struct {
	_Atomic enum { GUEST_NONE, GUEST_ADMITTED, GUEST_GONE } stage;
	int app_id, pid;
	/* Its libovni is 1.10 or older. Rank and CPUs then need no thread, a process or
	 * thread may begin again, and a model need not be required. */
	bool is_old;
	char loom[LOOM_LIMIT];
} program;

void libovni_refuse(const char *function, const char *cause, const char *subject)
{
	char text[512];
	struct builder line = BUILDER_ON(text);
	builder_add(&line, "the program misuses libovni, which aborts: %s: %s", function, cause);
	if (subject)
		builder_add(&line, ": '%q'", subject);
	uint64_t mask = guard_block_signals();
	warning_print(text);
	guard_restore_signals(mask);
	abort();
}

static bool has_old_library(void)
{
	void (*get)(const char **, const char **) = loader_find_next("ovni_version_get", NULL);
	if (!get)
		return true;
	const char *version, *commit;
	get(&version, &commit);
	return digits_read(&version) == 1 && *version++ == '.' &&
	       digits_read(&version) <= LAST_OLD_MINOR;
}

EXPORT(void, ovni_proc_init, (int app_id, const char *loom, int pid))
{
	program.is_old = has_old_library();
	REFUSE_IF(program.stage == GUEST_ADMITTED ||
			  (program.stage == GUEST_GONE && !program.is_old),
		  "called twice", NULL);
	bool fits = strlen(loom) < LOOM_LIMIT;
	if (fits)
		memcpy(program.loom, loom, strlen(loom) + 1);
	if (!fits || !guest_admit(app_id, program.loom, pid))
		return PASS_ON((void)0, ovni_proc_init, app_id, loom, pid);
	program.app_id = app_id;
	program.pid = pid;
	program.stage = GUEST_ADMITTED;
}

EXPORT(void, ovni_proc_fini, (void))
{
	if (program.stage != GUEST_ADMITTED)
		return PASS_ON((void)0, ovni_proc_fini, );
	program.stage = GUEST_GONE;
}

EXPORT(void, ovni_thread_init, (pid_t tid))
{
	if (this_guest)
		return;
	if (program.stage != GUEST_ADMITTED || !tid)
		return PASS_ON((void)0, ovni_thread_init, tid);
	REFUSE_IF(has_left && !program.is_old, "the thread was freed before", NULL);
	long memory = SYSTEM(mmap, NULL, sizeof *this_guest, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	REFUSE_IF(memory < 0, "out of memory", NULL);
	this_guest = (struct guest *)memory;
	attributes_begin(program.app_id, program.loom, program.pid, tid);
	if (tid != SYSTEM(gettid))
		guest_note(false, JSON_SET, "ovni.tid", JSON_NUMBER(tid));
}

EXPORT(void, ovni_thread_free, (void))
{
	UNLESS_GUEST((void)0, ovni_thread_free, );
	guest_flush(this_guest);
	attributes_end();
	SYSTEM(munmap, this_guest, sizeof *this_guest);
	this_guest = NULL;
	has_left = true;
}

EXPORT(int, ovni_thread_isready, (void))
{
	UNLESS_GUEST(0, ovni_thread_isready, );
	return true;
}

EXPORT(void, ovni_thread_require, (const char *model, const char *version))
{
	UNLESS_GUEST((void)0, ovni_thread_require, model, version);
	REFUSE_IF(!model || !version, "the model or its version is NULL", NULL);
	char key[KEY_SIZE];
	struct builder path = BUILDER_ON(key);
	builder_add(&path, "ovni.require.%s", model);
	bool is_malformed = path.cut || strlen(model) < 2;
	for (const char *letter = model; *letter; letter++)
		is_malformed |= *letter == ' ' || *letter == '.';
	REFUSE_IF(is_malformed, "bad model name", model);
	const char *rest = version;
	for (int i = 0; i < 3; i++)
		REFUSE_IF(digits_read(&rest) < 0 || (i < 2 && *rest++ != '.'), "bad version",
			  version);
	attributes_set_string(key, version);
	guest_yield_model(model);
}

/* Today's emulator refuses the events of a model that no thread requires. */
static void require_model_of(const uint8_t *event)
{
	static const struct {
		char letter, name[7], version[6];
	} models[] = {{'6', "nanos6", "1.0.0"}, {'D', "nodes", "1.0.0"},  {'K', "kernel", "1.0.0"},
		      {'M', "mpi", "1.0.0"},	{'P', "openmp", "1.0.0"}, {'T', "tampi", "1.0.0"},
		      {'V', "nosv", "2.0.0"}};
	for (size_t i = 0; i < sizeof models / sizeof *models; i++) {
		if (models[i].letter != (char)event_mcv(event) ||
		    this_guest->required_models >> i & 1)
			continue;
		this_guest->required_models |= 1U << i;
		wrap_ovni_thread_require(models[i].name, models[i].version);
	}
}

static bool may_describe_process(void)
{
	return this_guest || (program.is_old && program.stage == GUEST_ADMITTED);
}

EXPORT(void, ovni_proc_set_rank, (int rank, int rank_count))
{
	if (!may_describe_process())
		return PASS_ON((void)0, ovni_proc_set_rank, rank, rank_count);
	/* For all, because every stream may already name a rank that we saw in MPI. */
	guest_note(true, JSON_SET, "ovni.nranks", JSON_NUMBER(rank_count));
	guest_note(true, JSON_SET, "ovni.rank", JSON_NUMBER(rank));
}

EXPORT(void, ovni_add_cpu, (int index, int physical_id))
{
	if (!may_describe_process())
		return PASS_ON((void)0, ovni_add_cpu, index, physical_id);
	REFUSE_IF(index < 0 || physical_id < 0, "a negative number", NULL);
	char entry[CPU_ENTRY_SIZE];
	placement_cpu_entry(entry, index, physical_id);
	if (!guest_enter_loom(entry))
		guest_note(false, JSON_APPEND, "ovni.loom_cpus", entry);
}

EXPORT(uint64_t, ovni_clock_now, (void))
{
	if (program.stage == GUEST_NONE)
		return PASS_ON((uint64_t)clock_read(CLOCK_MONOTONIC), ovni_clock_now, );
	/* Our clock, so that both kinds of event agree; but it may step back a little. */
	uint64_t now_ns = clock_now();
	if (this_guest && now_ns < this_guest->clock_ns)
		return this_guest->clock_ns;
	return this_guest ? this_guest->clock_ns = now_ns : now_ns;
}

EXPORT(void, ovni_ev_emit, (uint8_t * event))
{
	UNLESS_GUEST((void)0, ovni_ev_emit, event);
	if (program.is_old)
		require_model_of(event);
	size_t size = event_size(event), head = event_is_jumbo(event) ? JUMBO_HEADER_SIZE : size;
	guest_emit(this_guest, event, head, (struct iovec){event + head, size - head});
}

EXPORT(void, ovni_ev_jumbo_emit, (uint8_t * event, const uint8_t *data, uint32_t size))
{
	UNLESS_GUEST((void)0, ovni_ev_jumbo_emit, event, data, size);
	REFUSE_IF(event_is_jumbo(event) || event_size(event) != EVENT_HEADER_SIZE,
		  "the event has a payload already", NULL);
	if (program.is_old)
		require_model_of(event);
	event_put_jumbo_header(event, event_mcv(event), event_clock(event), size);
	guest_emit(this_guest, event, JUMBO_HEADER_SIZE, (struct iovec){(void *)data, size});
}

/* A ring outlives its process, so there is nothing to write. */
EXPORT(void, ovni_flush, (void))
{
	UNLESS_GUEST((void)0, ovni_flush, );
	guest_flush(this_guest);
}

/* `rest` may have a %D, for `value`. */
static const char *mark_key(char key[static KEY_SIZE], int32_t type, const char *rest,
			    int64_t value)
{
	struct builder path = builder_on(key, KEY_SIZE);
	builder_add(&path, "ovni.mark.%d", guest_mark_type(type));
	builder_add(&path, rest, value);
	return key;
}

EXPORT(void, ovni_mark_type, (int32_t type, long flags, const char *title))
{
	UNLESS_GUEST((void)0, ovni_mark_type, type, flags, title);
	char key[KEY_SIZE];
	REFUSE_IF(type < 0 || type >= MARK_TYPE_COUNT, "the type is not in 0 to 99", NULL);
	REFUSE_IF(!title || !*title, "the title is empty", NULL);
	/* Types 90 and 99 share a key here, which is not the program's fault. */
	REFUSE_IF(this_guest->mark_types[type], "the type is defined already", title);
	this_guest->mark_types[type] = true;
	if (attributes_find(mark_key(key, type, "", 0)))
		return;
	/* In one note, since the emulator refuses half a type. */
	struct json_text mark = {0};
	json_text_add_string(&mark, "{\"title\":\"");
	json_text_add_escaped(&mark, title);
	json_text_add_string(&mark, flags & MARK_IS_STACK ? "\",\"chan_type\":\"stack\"}"
							  : "\",\"chan_type\":\"single\"}");
	REFUSE_IF(mark.failed, "out of memory", title);
	attributes_set(key, mark.bytes);
	json_text_free(&mark);
}

EXPORT(void, ovni_mark_label, (int32_t type, int64_t value, const char *label))
{
	UNLESS_GUEST((void)0, ovni_mark_label, type, value, label);
	char key[KEY_SIZE];
	REFUSE_IF(value <= 0 || !label || !*label, "needs a value above 0 and a label", label);
	REFUSE_IF(!attributes_find(mark_key(key, type, "", 0)), "the type is not defined", label);
	mark_key(key, type, ".labels.%D", value);
	REFUSE_IF(type != MARK_TYPE_CALL && type != guest_mark_type(MARK_TYPE_CALL) &&
			  attributes_find(key),
		  "the value has a label already", label);
	attributes_set_string(key, label);
}

#define MARK(symbol, mcv) \
	EXPORT(void, symbol, (int32_t type, int64_t value)) \
	{ \
		UNLESS_GUEST((void)0, symbol, type, value); \
		REFUSE_IF(!value, "the value is 0", NULL); \
		uint8_t event[MARK_EVENT_SIZE]; \
		event_put_mark(event, mcv, clock_now(), value, type); \
		guest_emit(this_guest, event, sizeof event, (struct iovec){0}); \
	}

MARK(ovni_mark_push, EVENT_MARK_PUSH)
MARK(ovni_mark_pop, EVENT_MARK_POP)
MARK(ovni_mark_set, EVENT_MARK_SET)
