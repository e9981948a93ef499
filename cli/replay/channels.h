/* Follows each thread through the tasks and states of ovni's models, as the emulator
 * does. The replay feeds it; so does a reader that takes raw events for speed, and
 * then knows no threads. The functions of the MPI model are calls, not states. */
#pragma once

#include "cli/base/table.h"
#include "cli/replay/replay.h"

/* Set the hooks, which may be NULL, and their context; zero the rest. */
struct channels {
	stay_hook *begin, *end;
	void *context;
	/* Of struct model_state, in the order of their indexes. */
	struct table states;
	/* By position in event_table. */
	const struct model_state **event_states;
	/* By stream index. */
	struct thread_channels **threads;
	size_t thread_count;
	/* Types and tasks, by loom and pid. */
	struct table processes;
	/* By a model's letter: the events that nothing shows. */
	uint64_t left_out[UINT8_MAX + 1];
};

/* A thread's life on the stream begins. What its last life left open opens again. */
void channels_start(struct channels *channels, const struct trace *trace,
		    const struct stream *stream, struct thread *thread, int64_t clock_ns);
void channels_stop(struct channels *channels, const struct stream *stream, int64_t clock_ns);
/* For an event that is no point, mark or MPI function; `info` may be NULL. Returns false,
 * and counts it as left out, if it has no effect that makes sense. */
bool channels_take(struct channels *channels, const struct event_info *info,
		   const struct event *event, struct thread *thread, int64_t clock_ns);
/* The innermost, or NULL. With `of_task`, the innermost that is a task's. */
const struct stay *channels_top(const struct channels *channels, const struct stream *stream,
				enum channel_id channel, bool of_task);
void channels_warn(const struct channels *channels, const struct trace *trace);
void channels_free(struct channels *channels);
