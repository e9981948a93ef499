#include "preload/base/origin.h"

#include "base/files.h"
#include "base/system.h"
#include "preload/base/loader.h"
#include "writer/clock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>

#define TITLE "ovnitrace origin "

enum { TEXT_SIZE = 384 };

static void read_word(const char **text, char *word, size_t capacity)
{
	size_t length = 0;
	while ((*text)[length] > ' ')
		length++;
	struct builder builder = builder_on(word, capacity);
	builder_add_bytes(&builder, *text, length);
	*text += length + !!(*text)[length];
}

bool origin_read(int loom, struct origin *origin)
{
	char text[TEXT_SIZE];
	file_read_text(loom, ORIGIN_NAME, text, sizeof text);
	if (strncmp(text, TITLE, strlen(TITLE)) != 0)
		return false;
	const char *field = text + strlen(TITLE);
	int64_t numbers[2];
	for (int i = 0; i < 2; i++, field += !!*field)
		numbers[i] = digits_read(&field);
	origin->clock_ns = (uint64_t)numbers[0];
	origin->wall_offset_ns = numbers[1] - numbers[0];
	read_word(&field, origin->loom, sizeof origin->loom);
	read_word(&field, origin->boot_id, sizeof origin->boot_id);
	int64_t *room[] = {&origin->room.size, &origin->room.free_bytes, &origin->room.free_files};
	for (size_t i = 0; i < sizeof room / sizeof *room; i++, field += !!*field)
		*room[i] = digits_read(&field);
	return numbers[0] >= 0 && numbers[1] >= 0;
}

void origin_write(int loom, const struct origin *origin)
{
	char text[TEXT_SIZE];
	struct builder builder = BUILDER_ON(text);
	builder_add(&builder, TITLE "%D %D %s %s %D %D %D\n", (int64_t)origin->clock_ns,
		    (int64_t)origin->clock_ns + origin->wall_offset_ns, origin->loom,
		    origin->boot_id, origin->room.size, origin->room.free_bytes,
		    origin->room.free_files);
	file_create_text(loom, ORIGIN_NAME, text);
}

/* A page fault or an interrupt between the two readings can only raise it, and would
 * make messages between hosts arrive before they were sent. */
static int64_t measure_wall_offset_ns(void)
{
	int64_t least_ns = INT64_MAX;
	for (int i = 0; i < 3; i++) {
		int64_t now_ns = (int64_t)clock_now();
		int64_t offset_ns = clock_read(CLOCK_REALTIME) - now_ns;
		least_ns = offset_ns < least_ns ? offset_ns : least_ns;
	}
	return least_ns;
}

/* Tells `ovnitrace run` that the trace is in use. A mapping keeps the lock with no
 * descriptor, and a forked child has it before it has any file of its own. */
static void lock_until_exec(int loom)
{
	int file = file_open(loom, ORIGIN_NAME, O_RDONLY);
	if (SYSTEM(flock, file, LOCK_SH) == 0)
		SYSTEM(mmap, NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
	file_close(file);
}

bool origin_join(int loom, struct origin *origin, struct identity *identity)
{
	/* libc's own, so that a preloaded libfaketime cannot bend the trace. */
	clock_reader *read = (clock_reader *)loader_find_in_libc("clock_gettime", NULL);
	clock_start(read, 0);
	char text[BOOT_ID_SIZE];
	const char *boot_id = text;
	file_read_text(AT_FDCWD, "/proc/sys/kernel/random/boot_id", text, sizeof text);
	read_word(&boot_id, identity->boot_id, sizeof identity->boot_id);
	identity->wall_offset_ns = measure_wall_offset_ns();
	int64_t now_ns = (int64_t)clock_now();
	identity->clock_shift_ns = 0;

	bool is_new = !origin_read(loom, origin);
	if (is_new) {
		*origin = (struct origin){.clock_ns = now_ns,
					  .wall_offset_ns = identity->wall_offset_ns,
					  .room = room_measure(loom)};
		memcpy(origin->boot_id, identity->boot_id, sizeof origin->boot_id);
		memcpy(origin->loom, identity->loom, sizeof origin->loom);
		origin_write(loom, origin);
	} else if (*origin->boot_id && *identity->boot_id &&
		   strcmp(origin->boot_id, identity->boot_id) != 0) {
		/* The clock has restarted. Wall time says how far on we are. */
		int64_t shift_ns = identity->wall_offset_ns - origin->wall_offset_ns;
		int64_t least_ns = (int64_t)origin->clock_ns - now_ns;
		identity->clock_shift_ns = shift_ns > least_ns ? shift_ns : least_ns;
		identity->wall_offset_ns -= identity->clock_shift_ns;
		clock_start(read, identity->clock_shift_ns);
	}
	lock_until_exec(loom);
	/* An older release did not note it. */
	if (origin->room.free_files < 0)
		origin->room = room_measure(loom);
	return is_new;
}
