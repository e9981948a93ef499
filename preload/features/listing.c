#include "preload/features/listing.h"

#include "base/files.h"
#include "base/prefix.h"
#include "base/real_path.h"
#include "base/system.h"
#include "preload/base/own_fds.h"
#include "preload/base/process_state.h"
#include "preload/core/emit.h"
#include "preload/core/home.h"
#include "writer/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>

struct walk {
	struct thread *thread;
	int listing;
	enum listing moment;
};

static void add_position(struct field_list *fields, int fd)
{
	struct stat status = {0};
	long offset;
	if (SYSTEM(fcntl, fd, F_GETFL) & O_APPEND) {
		field_list_add(fields, FIELD_FLAGS, O_APPEND);
		if (SYSTEM(fstat, fd, &status) == 0 && S_ISREG(status.st_mode))
			field_list_add(fields, FIELD_SIZE, status.st_size);
	} else if ((offset = SYSTEM(lseek, fd, 0, SEEK_CUR)) >= 0) {
		field_list_add(fields, FIELD_OFFSET, offset);
	}
}

static void add_addresses(struct field_list *fields, int fd, struct sockaddr_storage room[2])
{
	socklen_t own_size = sizeof *room, peer_size = sizeof *room, size = sizeof(int);
	int listens = 0;
	room[0].ss_family = AF_UNSPEC;
	if (SYSTEM(getsockname, fd, &room[0], &own_size) < 0)
		return;
	field_list_add(fields, FIELD_DOMAIN, room[0].ss_family);
	if (own_size > sizeof(sa_family_t))
		field_list_add_text(fields, FIELD_LOCAL_ADDRESS, &room[0], own_size);
	if (SYSTEM(getpeername, fd, &room[1], &peer_size) == 0 && peer_size > sizeof(sa_family_t))
		field_list_add_text(fields, FIELD_SOCKET_ADDRESS, &room[1], peer_size);
	SYSTEM(getsockopt, fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
	if (listens)
		field_list_add(fields, FIELD_OPERATION, SO_ACCEPTCONN);
}

static void record_descriptor(const char *number, void *context)
{
	const struct walk *walk = context;
	char target[PATH_MAX];
	const char *digits = number;
	int64_t fd = digits_read(&digits);
	if (fd < 0 || fd == walk->listing || is_own_fd((int)fd) ||
	    file_read_link(walk->listing, number, target, sizeof target) < 0)
		return;
	/* Another thread is draining. */
	if (file_policy.beside_threads && starts_with(target, home_path()))
		return;
	/* A lock lasts through an exec, with its descriptor. */
	if (*target == '/' && !starts_with(target, "/dev/"))
		file_policy.may_hold_locks = true;
	struct field_list fields = {0};
	field_list_add(&fields, FIELD_FD, fd);
	field_list_add_text(&fields, FIELD_PATH, target, UP_TO_NUL);
	if (walk->moment == LISTING_AT_START && path_may_have_offsets(target))
		add_position(&fields, (int)fd);
	struct sockaddr_storage addresses[2];
	if (walk->moment == LISTING_AT_START && starts_with(target, "socket:"))
		add_addresses(&fields, (int)fd, addresses);
	emit_record(walk->thread, RECORD_DESCRIPTOR, &fields, 0);
}

void listing_record(struct thread *thread, enum listing moment)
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
	file_list_opened(listing, record_descriptor, &(struct walk){thread, listing, moment});
	file_close(listing);
}
