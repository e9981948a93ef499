#include "preload/describe.h"

#include "preload/emit.h"
#include "preload/environment.h"
#include "preload/guard.h"
#include "preload/home.h"
#include "preload/kept.h"
#include "writer/clock.h"
#include "writer/files.h"
#include "writer/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

enum {
	/* Reading /proc would cost a shorter thread more than all its other tracing. */
	LONG_LIFE_NS = 2000000,
	THREAD_NAME_SIZE = 17,
};

/* Kept for forked children, whose argv may by then hold a title. */
static char program_path[PATH_MAX], command[TEXT_LIMIT];
static size_t command_size;

const char *describe_program_path(void)
{
	return program_path;
}

static bool can_read_byte(const void *byte, uintptr_t *checked_page)
{
	uintptr_t page = (uintptr_t)byte / SMALLEST_PAGE;
	if (page == *checked_page)
		return true;
	*checked_page = page;
	return guard_can_read(byte, 1);
}

size_t describe_join_arguments(char *joined, size_t capacity, char *const *arguments)
{
	size_t size = 0;
	uintptr_t vector_page = UINTPTR_MAX, text_page = UINTPTR_MAX;
	for (; can_read_byte(arguments, &vector_page) && *arguments; arguments++) {
		for (const char *byte = *arguments;; byte++) {
			if (size == capacity || !can_read_byte(byte, &text_page))
				return size;
			joined[size++] = *byte;
			if (!*byte)
				break;
		}
	}
	return size;
}

static void find_program_path(void)
{
	/* Without an interpreter, the loader itself was run, with the program as its argument. */
	int program = getauxval(AT_BASE)
			      ? -1
			      : (int)SYSTEM(openat, AT_FDCWD, *environment_arguments(), O_PATH);
	char link[32];
	struct builder builder = BUILDER_ON(link);
	builder_add(&builder, program < 0 ? "/proc/self/exe" : "/proc/self/fd/%d", program);
	file_read_link(AT_FDCWD, link, program_path, sizeof program_path);
	file_close(program);
}

void describe_image(struct thread *thread, enum birth birth, int parent_pid, int forking_tid)
{
	if (birth != BIRTH_FORK) {
		find_program_path();
		command_size =
			describe_join_arguments(command, sizeof command, environment_arguments());
	}
	char cwd[PATH_MAX];
	size_t level_count = CALL_ID_LIMIT;
	while (level_count && !settings.levels[level_count - 1])
		level_count--;
	struct field_list fields = {0};
	field_list_add(&fields, FIELD_CAUSE, birth);
	field_list_add(&fields, FIELD_PID, identity.pid);
	field_list_add(&fields, FIELD_PARENT_PID, parent_pid);
	if (birth == BIRTH_FORK)
		field_list_add(&fields, FIELD_TID, forking_tid);
	field_list_add_text(&fields, FIELD_PATH, program_path, UP_TO_NUL);
	field_list_add_text(&fields, FIELD_ARGUMENTS, command, command_size);
	field_list_add_text(&fields, FIELD_CWD, SYSTEM(getcwd, cwd, sizeof cwd) > 0 ? cwd : NULL,
			    UP_TO_NUL);
	field_list_add_text(&fields, FIELD_LEVELS, settings.levels, level_count);
	emit_record(thread, RECORD_IMAGE, &fields, 0);
}

void describe_thread(struct thread *thread)
{
	char name[THREAD_NAME_SIZE] = "";
	SYSTEM(prctl, PR_GET_NAME, name);
	struct field_list fields = {0};
	if (thread->creator_tid)
		field_list_add(&fields, FIELD_TID, thread->creator_tid);
	if (this_thread.thread == thread)
		field_list_add(&fields, FIELD_THREAD, (int64_t)pthread_self());
	if (thread->routine)
		field_list_add(&fields, FIELD_ROUTINE, (intptr_t)thread->routine);
	field_list_add_text(&fields, FIELD_NAME, name, UP_TO_NUL);
	emit_record(thread, RECORD_THREAD, &fields, 0);
}

static void describe_descriptor(struct thread *thread, int listing, const char *number)
{
	char target[PATH_MAX];
	const char *digits = number;
	int64_t fd = digits_read(&digits);
	if (fd < 0 || fd == listing || kept_is_ours((int)fd) ||
	    file_read_link(listing, number, target, sizeof target) < 0)
		return;
	/* Another thread is draining. */
	if (file_policy.beside_threads && !strncmp(target, home_path(), strlen(home_path())))
		return;
	struct field_list fields = {0};
	field_list_add(&fields, FIELD_FD, fd);
	field_list_add_text(&fields, FIELD_PATH, target, UP_TO_NUL);
	emit_record(thread, RECORD_DESCRIPTOR, &fields, 0);
}

void describe_descriptors(struct thread *thread, enum listing moment)
{
	/* /proc/self has no descriptors once the main thread has ended. */
	bool is_main = thread->tid == identity.pid;
	int listing = file_open(AT_FDCWD, is_main ? "/proc/self/fd" : "/proc/thread-self/fd",
				O_RDONLY | O_DIRECTORY);
	if (listing < 0)
		return;
	struct field_list fields = {0};
	field_list_add(&fields, FIELD_CAUSE, moment);
	emit_record(thread, RECORD_DESCRIPTORS, &fields,
		    moment == LISTING_AT_EXIT ? clock_now() : 0);
	__attribute__((aligned(8))) char entries[1024] = "";
	for (long size; (size = SYSTEM(getdents64, listing, entries, sizeof entries)) > 0;)
		for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen)
			describe_descriptor(thread, listing,
					    entries + at + offsetof(struct dirent64, d_name));
	file_close(listing);
}

static long read_task_file(int tid, const char *name, char *text, size_t capacity)
{
	char path[64];
	struct builder builder = BUILDER_ON(path);
	builder_add(&builder, "/proc/self/task/%d/%s", tid, name);
	return file_read_text(AT_FDCWD, path, text, capacity);
}

/* Adds a text's first two numbers, each less its `own` part; not one whose tag is 0. */
static void add_numbers(struct field_list *fields, const char *text, const enum field tags[2],
			const int64_t own[2])
{
	for (int i = 0; i < 2; i++) {
		while (*text && (*text < '0' || *text > '9'))
			text++;
		int64_t number = digits_read(&text);
		if (tags[i] && number >= 0)
			field_list_add(fields, tags[i], number > own[i] ? number - own[i] : 0);
	}
}

static void gather_usage(struct thread *thread, bool is_caller, struct field_list *fields,
			 char name[static THREAD_NAME_SIZE])
{
	long length = is_caller ? SYSTEM(prctl, PR_GET_NAME, name)
				: read_task_file(thread->tid, "comm", name, THREAD_NAME_SIZE);
	if (length >= 0)
		field_list_add_text(fields, FIELD_NAME, name,
				    is_caller ? (long)strlen(name) : length - !!length);
	/* The kernel's name for a thread's CPU clock. */
	struct timespec cpu = {0};
	if (SYSTEM(clock_gettime, (clockid_t)(~(unsigned)thread->tid << 3 | 6), &cpu) == 0)
		field_list_add(fields, FIELD_CPU_NS, cpu.tv_sec * 1000000000LL + cpu.tv_nsec);
	if (clock_now() < thread->appender.ring->start_ns + LONG_LIFE_NS)
		return;

	char text[128];
	int64_t own[2] = {is_caller ? file_traffic.read_bytes : thread->own_read_bytes,
			  is_caller ? file_traffic.written_bytes : thread->own_written_bytes};
	read_task_file(thread->tid, "io", text, sizeof text);
	add_numbers(fields, text, (enum field[]){FIELD_READ_BYTES, FIELD_WRITTEN_BYTES}, own);
	read_task_file(thread->tid, "schedstat", text, sizeof text);
	add_numbers(fields, text, (enum field[]){0, FIELD_READY_NS}, (int64_t[]){0, 0});
}

void describe_own_usage(struct thread *thread)
{
	char name[THREAD_NAME_SIZE] = "";
	struct field_list fields = {0};
	gather_usage(thread, true, &fields, name);
	emit_record(thread, RECORD_USAGE, &fields, clock_now());
}

struct iovec describe_usage(struct thread *thread, bool is_caller,
			    uint8_t bytes[static USAGE_SIZE_LIMIT])
{
	char name[THREAD_NAME_SIZE] = "";
	struct field_list fields = {0};
	gather_usage(thread, is_caller, &fields, name);
	uint8_t *to = emit_put_texts(bytes, &fields);
	for (unsigned i = 0; i < fields.count; i++)
		if (field_list_tag(&fields, i) != FIELD_NAME)
			to = record_put_number(to, field_list_tag(&fields, i), fields.numbers[i]);
	return (struct iovec){bytes, to - bytes};
}
