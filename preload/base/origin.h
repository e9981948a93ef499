/* When a loom's first process started. The emulator refuses streams that begin
 * an hour apart, so later ones need to know, even after a reboot. */
#pragma once

#include "writer/format/loom.h"
#include "writer/format/metadata.h"
#include "writer/reserve.h"

struct origin {
	uint64_t clock_ns;
	/* Wall time when the clock was 0. */
	int64_t wall_offset_ns;
	char boot_id[BOOT_ID_SIZE], loom[LOOM_NAME_SIZE];
	/* What the trace's file system had then. */
	struct room room;
};

bool origin_read(int loom, struct origin *origin);
/* Does nothing if the loom has one. */
void origin_write(int loom, const struct origin *origin);

/* Reads the loom's origin or becomes it, starts the clock on the loom's time
 * line, and fills in what `identity` says of time. Returns whether the loom is new. */
bool origin_join(int loom, struct origin *origin, struct identity *identity);
