#include "preload/listing.h"

#include "preload/emit.h"
#include "preload/home.h"
#include "preload/kept.h"
#include "writer/clock.h"
#include "writer/files.h"
#include "writer/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

static void record_descriptor(struct thread *thread, int listing, const char *number)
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
	__attribute__((aligned(8))) char entries[1024] = "";
	for (long size; (size = SYSTEM(getdents64, listing, entries, sizeof entries)) > 0;)
		for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen)
			record_descriptor(thread, listing,
					  entries + at + offsetof(struct dirent64, d_name));
	file_close(listing);
}
