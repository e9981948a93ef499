/* What the parts of the replay share. Each private struct starts with its
 * public one, so a pointer to either converts to the other. */
#pragma once

#include "cli/base/memory.h"
#include "cli/base/table.h"
#include "cli/replay/channels.h"
#include "cli/replay/phases.h"

struct descriptors;

/* An open call. */
struct frame {
	struct call call;
	/* Spent in the calls and drains inside it. */
	int64_t inner_ns;
	/* Its RECORD_CALL, kept until it closes; size 0 if none has come. */
	uint8_t *record;
	size_t record_size, record_capacity;
	bool record_is_jumbo;
	/* In the stream, for messages. */
	uint64_t record_offset;
};

struct held_record {
	uint8_t *payload;
	size_t size;
	int64_t clock_ns;
};

enum lane_state {
	/* No thread, or one that has ended. */
	LANE_EMPTY,
	/* The thread has started, but the records that describe it have yet to come. */
	LANE_STARTING,
	LANE_RUNNING,
	/* Between an OHe and the OHx with which the same thread goes on. */
	LANE_SUSPENDED,
};

/* The state of one stream. */
struct lane {
	enum lane_state state;
	bool is_flushing, flush_is_drain;
	/* Some open calls were closed out of order, so depths are not positions. */
	bool has_crossed;
	struct stream *stream;
	/* The latest; NULL before the first. */
	struct thread *thread;
	/* Never goes back, so that no duration is negative. */
	int64_t now_ns;
	int64_t flush_start_ns;
	/* Frames past `depth` keep their buffers for reuse. */
	struct frame *frames;
	size_t depth, frame_count;
	/* While LANE_STARTING: records whose hook must wait for thread_begin. */
	struct held_record *held;
	size_t held_count;
};

struct thread_state {
	struct thread thread;
	struct phases *phases;
	/* The creating call has not returned yet. */
	bool awaits_creation;
	/* The `thread_begin` hook has been called. */
	bool has_begun;
	/* It is older than its window, and had used so much by then. */
	bool is_resumed;
	int64_t earlier_cpu_ns, earlier_ready_ns;
	/* The thread that had the same handle before. */
	struct thread_state *previous_with_handle;
};

struct image_state {
	struct image image;
	/* Stack id to struct stack. */
	struct table stacks;
};

struct process_state {
	struct process process;
	struct host *host;
	/* Whose place it took in the host's table, before its namespace was known. */
	struct process_state *namesake;
	/* As recorded, so either may be NAMESPACE_UNKNOWN. */
	int64_t recorded_namespace, parent_namespace;
	size_t live_threads;
	/* The threads of this image that the trace has, and how many it counted at its end. */
	int64_t described_count, claimed_count;
	/* One was joined that never began. */
	bool lacks_thread;
	/* Who listed its descriptors at exit; and the claim of its `last_thread`. */
	const struct thread *exiting_thread;
	int last_thread_claim;
	/* To struct thread_state; `creations` to those not started yet. */
	struct table by_tid, by_handle, creations;
	/* Neither is NULL while a thread lives. */
	struct descriptors *descriptors;
	/* While a listing is read: the table that its rows may refer to. */
	struct descriptors *inherited;
	/* The listing follows an exec, so descriptors kept their numbers. */
	bool inherits_by_number;
	/* Children may start whose fork was not seen to return. */
	bool keeps_descriptors;
	enum listing listing;
	/* Children that began before any call was known to have started them. */
	struct process_state **early_children;
	size_t early_child_count;
	/* Expected children whose pid is unknown, latest first. */
	struct expected_child *nameless_children;
};

struct host {
	/* By pid_key(): the latest struct process_state, and struct expected_child. */
	struct table processes, expected_children;
	/* By tid, of whatever pid namespace: the latest. */
	struct table threads;
	/* By struct in6_addr: a struct strings. */
	struct table names_by_address;
};

struct call_name {
	const char *text;
	size_t index;
	/* In call_table, or 0. As wide as a mark's value, so that its row is found only once. */
	int64_t id;
};

enum { PIPE_SLOTS = 4096 };

struct pipe_users {
	uint64_t pipe;
	/* The last to read, and to write. */
	struct thread *threads[2];
};

struct replay_state {
	struct replay replay;
	struct replay_hooks hooks;
	void *context;
	struct reader *reader;
	struct lane *lanes;
	size_t lane_count;
	/* Of the record or call in hand. */
	struct fields fields;
	struct phases phases;
	/* Fed only if a hook wants the stays. */
	struct channels channels;
	uint64_t late_event_count;

	struct table strings, hosts, processes_by_stream, blind_spots;
	size_t image_count, stack_count;
	struct expected_child **expected_children;
	size_t expected_child_count;

	/* To struct call_name: by text, by a mark's label or title, by MCV. */
	struct table names, names_by_address, names_by_mcv;
	size_t other_name_count;

	/* Name to struct file; the directories that have held an opened file. */
	struct table files, directories;
	/* Serial to struct opening, of those that follow renames. */
	struct table named_openings;
	/* Port to struct file, of the sockets that were listening as a window opened. */
	struct table listeners;
	uint64_t opening_count;
	struct inode **inodes;
	size_t inode_count;

	/* Each is NULL unless its hook is set. */
	struct links *links;
	struct ranks *ranks;
	struct holders *holders;
	/* A cache, by `pipe`. */
	struct pipe_users pipes[PIPE_SLOTS];
};

static inline struct origin origin_of(const struct call *call)
{
	return (struct origin){call->thread, site_of(call), call->start_ns, call_moment(call)};
}

static inline struct process_state *process_state(const struct process *process)
{
	return (struct process_state *)process;
}

/* A copy that lives until replay_free(); equal texts share one. */
char *replay_string(struct replay_state *state, struct text text);
/* Likewise for field_to_string(); empty if the field is absent. */
char *replay_field_string(struct replay_state *state, const struct fields *fields,
			  enum field field);

/* threads.c */
void lane_start_thread(struct replay_state *state, struct lane *lane);
/* Makes the lane LANE_RUNNING, from any state. */
void lane_run(struct replay_state *state, struct lane *lane);
void lane_stop_thread(struct replay_state *state, struct lane *lane, bool stream_goes_on);
/* Ends the lane's thread for good, if it has one. */
void lane_end_thread(struct replay_state *state, struct lane *lane);
void thread_describe(struct replay_state *state, struct thread *thread,
		     const struct fields *fields);
/* Creating, joining, detaching and naming. */
void thread_apply_call(struct replay_state *state, struct call *call);

/* processes.c */
struct process_state *process_of_stream(struct replay_state *state, const struct stream *stream,
					int64_t clock_ns);
void process_start_image(struct replay_state *state, struct lane *lane,
			 const struct fields *fields);
void image_add_library(struct replay_state *state, struct image *image,
		       const struct fields *fields);
void process_add_module(struct replay_state *state, struct image *image,
			const struct fields *fields);
/* The stack may be recorded later, by another thread. */
struct stack *image_stack(struct replay_state *state, struct image *image, int64_t id);
void process_free(struct process *process);

/* children.c */
void child_enter_host(struct process_state *child);
void child_take_sender(struct replay_state *state, struct process *process,
		       const struct fields *fields);
void child_take_namespace(struct process_state *child, const struct fields *fields);
/* Finds who started a new process, and returns the descriptors that it inherits, or NULL. */
struct descriptors *child_adopt(struct replay_state *state, struct process_state *child);
/* Forking, spawning, signalling and waiting. */
void child_apply_call(struct replay_state *state, struct call *call);
/* Lists the children that never appeared. */
void children_finish(struct replay_state *state);

/* damage.c: after the last event, and before the threads that are left are ended. */
void damage_find(struct replay_state *state);

/* records.c: any record but a RECORD_CALL, decoded in state->fields. */
void record_apply(struct replay_state *state, struct lane *lane, enum record_kind kind,
		  const struct event *event);

/* samples.c: a RECORD_SAMPLE or RECORD_USAGE in state->fields, and a RECORD_SAMPLING. */
void sample_take(struct replay_state *state, struct lane *lane);
void sample_take_rest(struct replay_state *state, struct lane *lane);
void sampling_take(struct replay_state *state, struct image *image, const struct fields *fields);

/* blind_spots.c. `name` is what caused it; both texts must live until replay_free(). */
void blind_spot_add(struct replay_state *state, const struct image *image, enum blindness kind,
		    const char *name, const char *path, int64_t clock_ns);
void blind_spot_take_record(struct replay_state *state, const struct image *image,
			    const struct fields *fields, int64_t clock_ns);
/* Puts them into words, and adds those that every traced program has. */
void blind_spots_finish(struct replay_state *state);

/* library_calls.c. Both go by state->fields. */
void library_calls_take_record(struct replay_state *state, const struct image *image);
void library_calls_name(struct replay_state *state, struct call *call);
void library_calls_free(struct library_calls *calls);

/* heap.c. The second and third go by state->fields. */
void memory_take_record(struct process *process, const struct fields *fields);
void heap_take_record(struct replay_state *state, struct image *image, int64_t clock_ns);
void heap_take_note(struct replay_state *state, struct image *image);
void heap_free(struct heap *heap);

/* windows.c. The first takes a RECORD_WINDOW, the last a RECORD_DESCRIPTOR, in state->fields. */
void window_take_record(struct replay_state *state, struct thread *thread);
void window_trim_usage(struct thread *thread, int64_t clock_ns);
void window_name_socket(struct replay_state *state, struct opening *opening);

/* names.c */
const struct call_name *name_of_text(struct replay_state *state, const char *text);
const struct call_name *name_of_mark(struct replay_state *state, int type, int64_t value);
/* NULL unless the event enters a function of the MPI model. */
const struct call_name *name_of_function(struct replay_state *state, uint32_t mcv);

/* calls.c */
void lane_close_calls(struct replay_state *state, struct lane *lane);

/* events.c: takes in every event. Returns 0, or a negative errno after printing the cause. */
int replay_events(struct replay_state *state);
