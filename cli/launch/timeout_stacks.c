#include "cli/launch/timeout_stacks.h"
#include "base/task_status.h"
#include "cli/base/escape.h"
#include "cli/base/memory.h"
#include "cli/launch/timeout_family.h"
#include "cli/replay/symbols/symbols.h"

#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <libunwind-ptrace.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define STRING(name) #name
#define EXPANDED_STRING(name) STRING(name)

enum {
	FRAME_LIMIT = 64,
	/* A thread inside the kernel, as in vfork, never stops. The total is for all threads. */
	POLL_US = 200,
	THREAD_POLL_LIMIT = 5000,
	TOTAL_POLL_LIMIT = 25000,
};

/* Loaded only now: linking it would slow the start of every command, and it
 * exports an _Unwind_* and a backtrace that would replace the system's. */
static struct {
	__typeof__(unw_create_addr_space) *create_space;
	__typeof__(unw_destroy_addr_space) *destroy_space;
	__typeof__(unw_set_caching_policy) *set_caching;
	__typeof__(unw_init_remote) *start;
	__typeof__(unw_get_reg) *get_register;
	__typeof__(unw_is_signal_frame) *is_signal_frame;
	__typeof__(unw_step) *step;
	__typeof__(_UPT_create) *open_thread;
	__typeof__(_UPT_destroy) *close_thread;
	unw_accessors_t *accessors;
} unwinder;

#define LOAD(member, name) (unwinder.member = dlsym(RTLD_DEFAULT, EXPANDED_STRING(name)))

/* The ptrace part uses the other's symbols without linking to it. */
static bool load_unwinder(void)
{
	return unwinder.accessors ||
	       (dlopen("libunwind-" EXPANDED_STRING(UNW_TARGET) ".so.8", RTLD_NOW | RTLD_GLOBAL) &&
		dlopen("libunwind-ptrace.so.0", RTLD_NOW | RTLD_GLOBAL) &&
		LOAD(create_space, unw_create_addr_space) &&
		LOAD(destroy_space, unw_destroy_addr_space) &&
		LOAD(set_caching, unw_set_caching_policy) && LOAD(start, unw_init_remote) &&
		LOAD(get_register, unw_get_reg) && LOAD(is_signal_frame, unw_is_signal_frame) &&
		LOAD(step, unw_step) && LOAD(open_thread, _UPT_create) &&
		LOAD(close_thread, _UPT_destroy) && LOAD(accessors, _UPT_accessors));
}

static void unwind(unw_addr_space_t space, struct stuck_thread *thread)
{
	void *target = unwinder.open_thread(thread->tid);
	unw_cursor_t cursor;
	/* An interrupted frame has the address of its instruction, not of the next. */
	bool is_interrupted = true;
	for (bool goes_on = target && unwinder.start(&cursor, space, target) == 0;
	     goes_on && thread->frame_count<FRAME_LIMIT; goes_on = unwinder.step(&cursor)> 0) {
		unw_word_t address;
		if (unwinder.get_register(&cursor, UNW_REG_IP, &address) != 0 || !address)
			break;
		ARRAY_APPEND(thread->frames, thread->frame_count, address + is_interrupted);
		is_interrupted = unwinder.is_signal_frame(&cursor) > 0;
	}
	if (target)
		unwinder.close_thread(target);
}

/* Returns 0 or a negative errno. */
static int attach(pid_t tid)
{
	static int total_polls;
	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0 ||
	    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0)
		return -errno;
	for (int polls = 0;; polls++) {
		siginfo_t stop = {0};
		if (waitid(P_PID, (id_t)tid, &stop, WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
			return -errno;
		if (stop.si_pid && stop.si_code == CLD_TRAPPED)
			return 0;
		if (polls == THREAD_POLL_LIMIT || ++total_polls > TOTAL_POLL_LIMIT)
			return -EBUSY;
		usleep(POLL_US);
	}
}

static int add_module(Dwfl_Module *found, void **user_data, const char *name, Dwarf_Addr start,
		      void *context)
{
	(void)user_data;
	struct image *image = context;
	Dwarf_Addr end, bias, id_address;
	if (!dwfl_module_getelf(found, &bias))
		return DWARF_CB_OK;
	dwfl_module_info(found, NULL, NULL, &end, NULL, NULL, NULL, NULL);
	const unsigned char *id = (const unsigned char *)"";
	int id_size = dwfl_module_build_id(found, &id, &id_address);
	size_t size = id_size > 0 ? (size_t)id_size : 0;
	struct module *module = allocate(sizeof *module);
	*module = (struct module){
		copy_string(name), {copy_bytes(id, size), size}, start, end - start, .bias = bias};
	ARRAY_APPEND(image->modules, image->module_count, module);
	return DWARF_CB_OK;
}

static void read_modules(struct image *image, pid_t tid)
{
	static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf};
	Dwfl *session = dwfl_begin(&callbacks);
	if (session && dwfl_linux_proc_report(session, tid) == 0 &&
	    dwfl_report_end(session, NULL, NULL) == 0)
		dwfl_getmodules(session, add_module, image, 0);
	dwfl_end(session);
}

static void read_thread(struct stuck_process *process, unw_addr_space_t space, pid_t tid)
{
	struct task_status status;
	if (!task_status_read(tid, tid, &status) || status.state == 'Z')
		return;
	int result = attach(tid);
	if (result < 0) {
		if (!process->trouble)
			process->trouble =
				result == -EBUSY
					? format_string("thread %d is stuck in the kernel", tid)
					: format_string("ptrace: %s", strerror(-result));
		return;
	}
	if (!process->image.module_count)
		read_modules(&process->image, tid);
	struct stuck_thread thread = {.tid = tid, .name = escape_text(status.name)};
	unwind(space, &thread);
	ARRAY_APPEND(process->threads, process->thread_count, thread);
	/* The tracer may have taken the signal that was to stop it. */
	ptrace(PTRACE_DETACH, tid, NULL, (void *)SIGSTOP);
}

struct stuck_process *stuck_process_read(pid_t pid)
{
	struct stuck_process *process = allocate(sizeof *process);
	struct task_status status;
	process->pid = pid;
	process->image.program =
		escape_text(task_status_read(pid, pid, &status) ? status.name : "?");
	if (!load_unwinder()) {
		process->trouble = escape_text(dlerror());
		return process;
	}
	unw_addr_space_t space = unwinder.create_space(unwinder.accessors, 0);
	if (!space)
		die(NULL, "out of memory");
	unwinder.set_caching(space, UNW_CACHE_GLOBAL);
	char *directory = format_string("/proc/%d/task", pid);
	size_t count;
	pid_t *tids = proc_list_ids(directory, &count);
	for (size_t i = 0; i < count; i++)
		read_thread(process, space, tids[i]);
	free(tids);
	free(directory);
	unwinder.destroy_space(space);
	return process;
}

static void print_frames(const struct image *image, const struct stuck_thread *thread, FILE *to)
{
	for (size_t i = 0; i < thread->frame_count; i++) {
		const struct place *place = symbols_of_frame(image, thread->frames[i]);
		if (place->module && strstr(basename(place->module->path), "libovnitrace"))
			continue;
		for (; place; place = place->inlined_into) {
			char *text = escape_text(place->text);
			fprintf(to, "        %s\n", text);
			free(text);
		}
	}
	if (thread->frame_count == FRAME_LIMIT)
		fputs("        ...\n", to);
}

/* The workers of a pool are all stuck alike, and are shown once. */
struct group {
	const struct stuck_thread *first;
	size_t other_count;
};

void stuck_process_print(const struct stuck_process *process, FILE *to)
{
	fprintf(to, "  %s (pid %d):\n", process->image.program, process->pid);
	if (process->trouble)
		fprintf(to, "    No full stack (%s).\n", process->trouble);
	struct table alike = {0};
	for (size_t i = 0; i < process->thread_count; i++) {
		const struct stuck_thread *thread = &process->threads[i];
		struct group *group = table_object_bytes(
			&alike, thread->frames ? (void *)thread->frames : "",
			thread->frame_count * sizeof *thread->frames, sizeof *group);
		if (group->first)
			group->other_count++;
		else
			group->first = thread;
	}
	TABLE_FOR_EACH (entry, &alike) {
		const struct group *group = entry->value;
		fprintf(to, "    thread %d \"%s\"", group->first->tid, group->first->name);
		if (group->other_count)
			fprintf(to, ", and %zu more like it", group->other_count);
		fputs(":\n", to);
		print_frames(&process->image, group->first, to);
	}
	table_clear(&alike, free);
}
