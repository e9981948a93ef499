#include "writer/reserve.h"

#include "base/system.h"
#include "writer/ledger.h"

#include <sys/param.h>
#include <sys/vfs.h>

/* The automatic reserve is a quarter of what was free, but no more than this or, on a
 * file system that many hosts write to at once, a hundredth of its size. */
#define AUTOMATIC_LIMIT (INT64_C(4) << 30)

enum {
	AUTOMATIC_SHARE = 4,
	MARGIN_SHARE = 4,
	RINGS_SHARE = 8,
	MARGIN_LIMIT = 256 << 20,
	FILES_LIMIT = 1 << 16
};

static int64_t bounded(unsigned __int128 amount)
{
	return amount < ROOM_UNLIMITED ? (int64_t)amount : ROOM_UNLIMITED;
}

struct room room_measure(int fd)
{
	struct statfs system = {0};
	SYSTEM(fstatfs, fd, &system);
	unsigned __int128 block_size = (uint64_t)system.f_frsize;
	return (struct room){
		system.f_blocks ? bounded(system.f_blocks * block_size) : ROOM_UNLIMITED,
		system.f_blocks ? bounded(system.f_bavail * block_size) : ROOM_UNLIMITED,
		system.f_files ? bounded(system.f_ffree) : ROOM_UNLIMITED};
}

static int64_t wanted_bytes(const struct reserve_setting *setting, int64_t size)
{
	if (setting->kind == RESERVE_AUTOMATIC)
		return MAX(AUTOMATIC_LIMIT, size / 100);
	return setting->kind == RESERVE_BYTES ? bounded((uint64_t)setting->amount)
					      : size / 100 * setting->amount;
}

struct reserve reserve_for_trace(const struct reserve_setting *setting, const struct room *first)
{
	int64_t bytes = wanted_bytes(setting, first->size);
	if (!bytes || first->size == ROOM_UNLIMITED)
		return (struct reserve){0};
	if (setting->kind == RESERVE_AUTOMATIC)
		bytes = MIN(bytes, first->free_bytes / AUTOMATIC_SHARE);
	int64_t beyond = MAX(first->free_bytes - bytes, 0);
	return (struct reserve){bytes, MIN(MIN(bytes, beyond) / MARGIN_SHARE, MARGIN_LIMIT),
				MIN(first->free_files / AUTOMATIC_SHARE, FILES_LIMIT)};
}

int64_t reserve_spare(const struct reserve *reserve, int fd)
{
	if (!reserve->bytes)
		return ROOM_UNLIMITED;
	struct room room = room_measure(fd);
	return room.free_files <= reserve->files
		       ? -1
		       : room.free_bytes - reserve->bytes - reserve->margin;
}

int64_t reserve_spare_in_scratch(const struct reserve_setting *setting, int fd, bool is_for_ring)
{
	struct room room = room_measure(fd);
	int64_t for_rings = is_for_ring ? 0 : MIN(room.size / RINGS_SHARE, MARGIN_LIMIT);
	return room.free_bytes - for_rings - MIN(wanted_bytes(setting, room.size), room.size / 2);
}

bool reserve_borrow(const struct reserve *reserve, int directory, uint64_t size,
		    enum reserve_use use)
{
	int64_t limit = (use == USE_LAP ? reserve->margin / 2 : reserve->margin) - (int64_t)size;
	/* The margin is one of bytes, and would not bound the files. */
	if (limit < 0 || room_measure(directory).free_files <= reserve->files)
		return false;
	struct ledger ledger;
	bool is_lent =
		ledger_open(&ledger, directory, use != USE_PROCESS) && ledger.borrowed <= limit;
	ledger.borrowed += is_lent ? (int64_t)size : 0;
	ledger_close(&ledger);
	return is_lent;
}

bool reserve_admits(const struct reserve *reserve, int directory, uint64_t size,
		    enum reserve_use use)
{
	return reserve_spare(reserve, directory) >= (int64_t)size ||
	       reserve_borrow(reserve, directory, size, use);
}
