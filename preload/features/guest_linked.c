/* A libovni that is linked in writes streams of its own, and needs its directory free. */
#include "base/system.h"
#include "preload/base/warning.h"
#include "preload/core/guard.h"
#include "preload/core/home.h"
#include "preload/core/renaming.h"
#include "preload/features/guest.h"

#include <fcntl.h>
#include <sys/stat.h>

struct obstacle {
	const char *path;
	bool has_moved;
};

static void move_out(const struct stream_home *home, void *obstacle)
{
	int error = home->directory < 0 ? home->directory : home_move_aside(home);
	((struct obstacle *)obstacle)->has_moved = !error;
	if (error)
		warning_failure("move", home_path(), -error,
				"the program's libovni will write to the same place");
}

static void make_way(struct thread *self, void *obstacle)
{
	(void)self;
	struct stream_home home;
	struct stat theirs = {0}, ours = {0};
	if (home_open(&home) < 0)
		return;
	const char *path = ((struct obstacle *)obstacle)->path;
	bool is_ours = SYSTEM(newfstatat, AT_FDCWD, path, &theirs, 0) == 0 &&
		       SYSTEM(fstat, home.directory, &ours) == 0 && theirs.st_dev == ours.st_dev &&
		       theirs.st_ino == ours.st_ino;
	home_close(&home);
	if (is_ours)
		renaming_run(move_out, obstacle);
}

bool guest_make_way(const char *path)
{
	struct obstacle obstacle = {path, false};
	struct thread *self = thread_current();
	if (self)
		guard_run(self, make_way, &obstacle);
	return obstacle.has_moved;
}
