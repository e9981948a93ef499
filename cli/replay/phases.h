/* Pairs the records of ovnitrace.h into marks, regions and pauses. The replay feeds
 * it; so does a reader that takes raw events for speed, and then knows no threads.
 *
 * A mark lasts until the next, or the end of the trace. A region belongs to one
 * thread of one program: it ends with either, and a forked child starts in none. A
 * pause belongs to the program, and any of its threads may end it. An end with no
 * beginning is ignored. */
#pragma once

#include "cli/base/table.h"
#include "cli/replay/replay.h"

/* Set the hooks, which may be NULL, and their context; zero the rest. */
struct phases {
	phase_hook *begin, *end;
	void *context;
	/* Its name is NULL before the first. */
	struct phase mark;
	/* Open regions by stream index; the pause by loom and pid. */
	struct table regions, pauses;
	struct table names, nests;
};

/* For a RECORD_PHASE, RECORD_LOADING, RECORD_IMAGE or RECORD_END; others are ignored. */
void phases_take_record(struct phases *phases, const struct stream *stream, struct thread *thread,
			enum record_kind kind, const struct fields *fields, int64_t clock_ns);
/* The stream's thread has ended or has left its program, and its calls are closed. */
void phases_end_regions(struct phases *phases, const struct stream *stream, int64_t clock_ns);
/* Ends the mark and the pauses. */
void phases_finish(struct phases *phases, int64_t clock_ns);
void phases_free(struct phases *phases);

/* The stream's open regions; NULL if none. */
const struct nest *phases_nest(struct phases *phases, const struct stream *stream);
