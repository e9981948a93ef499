#include "preload/core/rings.h"

#include "base/files.h"
#include "base/system.h"
#include "preload/base/environment.h"
#include "preload/base/own_fds.h"
#include "preload/base/own_memory.h"
#include "preload/base/pid_namespace.h"
#include "preload/base/process_state.h"
#include "preload/core/home.h"
#include "preload/core/shortage.h"
#include "writer/clock.h"
#include "writer/orphans.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

enum { WRITTEN_RING_LIMIT = 512 << 10 };

enum location { IN_TRACE, IN_TEMPORARY, IN_SHARED_MEMORY };

static struct {
	bool exists;
	_Atomic unsigned generation;
	size_t count;
	long lock_mapping;
	enum location location;
	/* Empty if the file is in the process's directory. */
	char path[PATH_MAX];
} file;

void rings_forget(void)
{
	own_fd_release(OWN_FD_RINGS);
	if (file.exists)
		own_memory_forget((void *)file.lock_mapping);
	file.exists = false;
}

unsigned rings_generation(void)
{
	return file.generation;
}

static int open_file(int directory, int flags)
{
	int held = own_fd_get(OWN_FD_RINGS);
	if (held >= 0)
		return file_duplicate(held);
	return file_open(directory, *file.path ? file.path : RINGS_NAME, O_RDWR | flags);
}

static void unlink_file(int directory)
{
	/* What cannot be removed keeps its link, for `ovnitrace repair` to follow. */
	if (own_fd_get(OWN_FD_RINGS) >= 0 && SYSTEM(faccessat, AT_FDCWD, file.path, W_OK) < 0)
		return;
	/* The link first: without its file it would say that events were lost. */
	SYSTEM(unlinkat, directory, *file.path ? RINGS_LINK_NAME : RINGS_NAME, 0);
	if (*file.path)
		SYSTEM(unlinkat, AT_FDCWD, file.path, 0);
}

void rings_remove(int directory)
{
	if (!file.exists)
		return;
	unlink_file(directory);
	rings_abandon();
}

void rings_abandon(void)
{
	if (!file.exists)
		return;
	rings_forget();
	SYSTEM(munmap, file.lock_mapping, 1);
	file.generation++;
}

struct ring *rings_closed(void)
{
	static struct ring closed = {.status = RING_SEALED, .capacity = RING_CAPACITY_LEAST};
	return &closed;
}

struct ring *rings_replace(struct ring *old, struct ring *ring)
{
	size_t size = ring_size(settings.ring_capacity);
	if (!ring || !old || old == rings_closed() ||
	    SYSTEM(mremap, ring, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, old) < 0)
		return ring ?: rings_closed();
	own_memory_forget(ring);
	return old;
}

static int write_header(int fd, const struct stream_home *home)
{
	struct rings_header header = {RINGS_MAGIC, settings.ring_capacity, identity, ""};
	struct builder spill_path = BUILDER_ON(header.spill_path);
	builder_add(&spill_path, "%s", home_spill_path());
	struct rings_context context = {pid_namespace_own(),
					home->reserve.bytes + home->reserve.margin};
	struct iovec parts[] = {{&header, sizeof header}, {&context, sizeof context}};
	int error = file_write_parts(fd, 0, parts, 2);
	uint64_t serial = process->window_serial;
	if (!error && serial)
		error = file_write(fd, RINGS_WINDOW_OFFSET, &serial, sizeof serial);
	if (error || file.location != IN_SHARED_MEMORY)
		return error;
	struct rings_owner owner;
	orphans_describe_owner(&owner, home->directory, environment_trace_path(), home_path());
	return file_write(fd, RINGS_OWNER_OFFSET, &owner, sizeof owner);
}

/* A mapping keeps the open file, and so its lock, after the descriptor is closed. */
static int hold_lock(int fd)
{
	long result = SYSTEM(flock, fd, LOCK_SH);
	if (result == 0)
		result = own_memory_map(1, PROT_NONE, MAP_SHARED, fd, 0);
	if (result < 0)
		return (int)result;
	file.lock_mapping = result;
	/* A child must not keep its dead parent's rings locked. */
	SYSTEM(madvise, result, 1, MADV_DONTFORK);
	return 0;
}

static bool is_written(size_t index)
{
	return !index && ring_size(settings.ring_capacity) <= WRITTEN_RING_LIMIT;
}

static size_t offset_of(size_t index)
{
	return RINGS_HEADER_SIZE + index * ring_size(settings.ring_capacity);
}

/* Either way, no store to the ring can raise SIGBUS. Written zeros get their blocks
 * only at a writeback, which most processes do not live to see; freeing blocks may
 * wait for the device. But they take memory, so only one small ring has them. */
static int reserve_ring(int fd, size_t offset, size_t size)
{
	int error = is_written(file.count) ? -EOPNOTSUPP : file_reserve(fd, offset, size, false);
	return error == -EOPNOTSUPP ? file_write_zeros(fd, offset, size) : error;
}

/* A file that is not begun can go elsewhere, and takes nothing from the margin. */
static bool has_room_for_ring(const struct stream_home *home, int place)
{
	int64_t size = (int64_t)ring_size(settings.ring_capacity);
	if (file.location != IN_TRACE)
		return reserve_spare_in_scratch(&settings.reserve, place, true) >= size;
	return file.exists
		       ? reserve_admits(&home->reserve, home->directory, (uint64_t)size, USE_LAP)
		       : reserve_spare(&home->reserve, place) >= size;
}

static long map_ring(const struct stream_home *home)
{
	/* Opened anew: rings are inherited, and must not carry the lock. */
	int fd = open_file(home->directory, 0);
	if (fd < 0)
		return fd;
	size_t size = ring_size(settings.ring_capacity), offset = offset_of(file.count);
	long result = file.count && !has_room_for_ring(home, fd) ? -ERROR_RESERVE
								 : reserve_ring(fd, offset, size);
	if (result == 0)
		result = own_memory_map(size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
	file_close(fd);
	if (result < 0)
		return result;
	/* Or the first store would read ahead, and fill the whole ring with zeros. */
	SYSTEM(madvise, result, size, MADV_RANDOM);
	file.count++;
	return result;
}

static int judge_place(const struct stream_home *home, int place)
{
	if (place < 0 || !file_system_is_safe_to_map(place))
		return place < 0 ? place : -EOPNOTSUPP;
	if (file.location == IN_SHARED_MEMORY && (home_is_new() || !has_room_for_ring(home, place)))
		orphans_remove();
	return has_room_for_ring(home, place) ? 0 : -ERROR_RESERVE;
}

/* Returns the first ring. */
static long create_in(const struct stream_home *home, enum location location)
{
	const char *place = location == IN_TRACE       ? NULL
			    : location == IN_TEMPORARY ? home_spill_path()
						       : SHARED_MEMORY_PATH;
	file.location = location;
	int directory = home->directory;
	int parent = place ? file_open_directory(AT_FDCWD, place) : directory;
	int error = judge_place(home, parent);
	if (place)
		file_close(parent);
	if (error)
		return error;

	struct builder path = BUILDER_ON(file.path);
	if (place)
		builder_add(&path, "%s/" RINGS_PREFIX "%d.%D", place, identity.pid,
			    clock_read(CLOCK_REALTIME));
	int fd = open_file(directory, O_CREAT | O_EXCL);
	if (fd < 0)
		return fd;
	file.count = 0;
	long result = hold_lock(fd);
	file.exists = result == 0;
	if (result == 0)
		result = write_header(fd, home);
	file_close(fd);
	if (result == 0 && place)
		result = file_create_text(directory, RINGS_LINK_NAME, file.path);
	if (result == 0)
		result = map_ring(home);
	if (result < 0 && file.exists)
		rings_remove(directory);
	else if (result < 0)
		unlink_file(directory);
	return result;
}

static long create_file(const struct stream_home *home)
{
	long ring = *home_spill_path() ? create_in(home, IN_TEMPORARY) : -ENOENT;
	if (ring < 0)
		ring = create_in(home, IN_TRACE);
	if (ring >= 0)
		return ring;
	long in_memory = create_in(home, IN_SHARED_MEMORY);
	return in_memory >= 0 || ring == -EOPNOTSUPP ? in_memory : ring;
}

struct ring *rings_add(struct thread *thread)
{
	struct stream_home home;
	long ring = home_open(&home);
	if (ring == 0) {
		ring = file.exists ? map_ring(&home) : create_file(&home);
		home_close(&home);
	}
	thread->ring_is_private = ring < 0;
	thread->ring_offset =
		ring < 0 || is_written(file.count - 1) ? 0 : offset_of(file.count - 1);
	if (ring < 0) {
		shortage_warn_of_ring((int)-ring);
		ring = own_memory_map(ring_size(settings.ring_capacity), PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	}
	return ring < 0 ? NULL : (struct ring *)ring;
}

void rings_warm(const struct thread *thread, uint64_t from, uint64_t to)
{
	struct stream_home home;
	if (!thread->ring_offset || thread->ring_generation != file.generation || from >= to ||
	    home_open(&home) < 0)
		return;
	int fd = open_file(home.directory, 0);
	if (fd >= 0)
		file_write_zeros(fd, thread->ring_offset + offsetof(struct ring, bytes) + from,
				 to - from);
	file_close(fd);
	home_close(&home);
}

void rings_update_identity(void)
{
	struct stream_home home;
	if (!file.exists || home_open(&home) < 0)
		return;
	int fd = open_file(home.directory, 0);
	if (fd >= 0)
		write_header(fd, &home);
	file_close(fd);
	home_close(&home);
}

void rings_hold(int directory)
{
	if (!file.exists)
		return;
	if (!*file.path) {
		file_bequeath(directory, RINGS_NAME);
		return;
	}
	/* Others can reach that directory, so the file must not change hands. */
	int fd = open_file(directory, 0);
	if (fd >= 0)
		own_fd_take(OWN_FD_RINGS, fd);
	file_close(fd);
}
