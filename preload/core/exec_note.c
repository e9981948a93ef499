#include "preload/core/exec_note.h"

#include "base/files.h"
#include "base/system.h"
#include "base/task_status.h"
#include "preload/core/home.h"
#include "writer/clock.h"
#include "writer/format/loom.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/auxv.h>

/* Beyond this, CLOCK_BOOTTIME has changed its namespace. */
enum { SAME_BOOT_CLOCK_NS = 5000000, NOTE_SIZE = LOOM_NAME_SIZE + 192 };

static uint64_t left_ns;

static const char *name_note(char name[static NAME_MAX])
{
	struct builder builder = builder_on(name, NAME_MAX);
	builder_add(&builder, EXEC_NOTE_PREFIX "%d", identity.pid);
	return name;
}

/* What an exec keeps and a reused pid does not; 0 where it is unknown. */
struct birthmark {
	int64_t pid_namespace, start_ticks;
};

static struct birthmark read_birthmark(void)
{
	struct task_status status;
	task_status_read(TASK_SELF, TASK_SELF, &status);
	return (struct birthmark){task_pid_namespace(TASK_SELF) - NAMESPACE_UNKNOWN,
				  status.start_ticks};
}

void exec_note_leave(int directory)
{
	char name[NAME_MAX], text[NOTE_SIZE];
	struct birthmark own = read_birthmark();
	struct builder note = BUILDER_ON(text);
	builder_add(&note, "%D %D %D %D %d %D %D %d %d %s", own.start_ticks, own.pid_namespace,
		    (int64_t)clock_now(), clock_read(CLOCK_BOOTTIME), identity.stream_pid,
		    file_traffic.read_bytes, file_traffic.written_bytes, identity.rank + 1,
		    identity.rank_count, identity.loom);
	file_create_text(directory, name_note(name), text);
}

void exec_note_remove(int directory)
{
	char name[NAME_MAX];
	SYSTEM(unlinkat, directory, name_note(name), 0);
}

static int64_t take_number(const char **field)
{
	int64_t number = digits_read(field);
	*field += !!**field;
	return number;
}

bool exec_note_take(int directory)
{
	char name[NAME_MAX], text[NOTE_SIZE];
	if (directory < 0 || file_read_text(directory, name_note(name), text, sizeof text) <= 0)
		return false;
	const char *field = text;
	int64_t start_ticks = take_number(&field), pid_namespace = take_number(&field);
	int64_t clock_ns = take_number(&field), boot_ns = take_number(&field);
	/* /proc counts a start on the reader's CLOCK_BOOTTIME, which an exec may change. */
	int64_t jump_ns = clock_read(CLOCK_BOOTTIME) - boot_ns - ((int64_t)clock_now() - clock_ns);
	struct birthmark own = read_birthmark();
	int64_t tick_ns = 1000000000 / (int64_t)getauxval(AT_CLKTCK);
	int64_t apart_ns = (own.start_ticks - start_ticks) * tick_ns;
	bool has_jumped = __builtin_labs(jump_ns) > SAME_BOOT_CLOCK_NS;
	if (own.pid_namespace != pid_namespace ||
	    (apart_ns &&
	     !(has_jumped && __builtin_labs(apart_ns - jump_ns) <= tick_ns + SAME_BOOT_CLOCK_NS)))
		return false;
	SYSTEM(unlinkat, directory, name, 0);
	left_ns = (uint64_t)clock_ns;
	identity.stream_pid = (int32_t)take_number(&field);
	file_traffic.read_bytes += take_number(&field);
	file_traffic.written_bytes += take_number(&field);
	identity.rank = (int32_t)take_number(&field) - 1;
	identity.rank_count = (int32_t)take_number(&field);
	struct builder loom = BUILDER_ON(identity.loom);
	builder_add(&loom, "%s", field);
	return true;
}

uint64_t exec_note_left_ns(void)
{
	return left_ns;
}
