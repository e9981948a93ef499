#include "preload/core/exec_note.h"

#include "base/files.h"
#include "base/system.h"
#include "base/task_status.h"
#include "preload/core/home.h"
#include "writer/format/loom.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

/* The name holds what an exec keeps and a reused pid does not. */
static const char *name_note(char name[static NAME_MAX])
{
	struct task_status status;
	task_status_read(TASK_SELF, TASK_SELF, &status);
	struct stat pid_space = {0};
	SYSTEM(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &pid_space, 0);
	struct builder builder = builder_on(name, NAME_MAX);
	builder_add(&builder, EXEC_NOTE_PREFIX "%d.%D.%D", identity.pid, status.start_ticks,
		    (int64_t)pid_space.st_ino);
	return name;
}

void exec_note_leave(int directory)
{
	char name[NAME_MAX], text[LOOM_NAME_SIZE + 96];
	name_note(name);
	struct builder note = BUILDER_ON(text);
	builder_add(&note, "%d %D %D %d %d %s", identity.stream_pid, file_traffic.read_bytes,
		    file_traffic.written_bytes, identity.rank + 1, identity.rank_count,
		    identity.loom);
	file_create_text(directory, name, text);
}

void exec_note_remove(int directory)
{
	char name[NAME_MAX];
	SYSTEM(unlinkat, directory, name_note(name), 0);
}

bool exec_note_take(int directory)
{
	char name[NAME_MAX], text[LOOM_NAME_SIZE + 96];
	if (directory < 0 || file_read_text(directory, name_note(name), text, sizeof text) <= 0)
		return false;
	SYSTEM(unlinkat, directory, name, 0);
	int64_t numbers[5];
	const char *field = text;
	for (int i = 0; i < 5; i++, field += !!*field)
		numbers[i] = digits_read(&field);
	identity.stream_pid = (int32_t)numbers[0];
	file_traffic.read_bytes += numbers[1];
	file_traffic.written_bytes += numbers[2];
	identity.rank = (int32_t)numbers[3] - 1;
	identity.rank_count = (int32_t)numbers[4];
	struct builder loom = BUILDER_ON(identity.loom);
	builder_add(&loom, "%s", field);
	return true;
}
