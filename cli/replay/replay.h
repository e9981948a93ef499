/* One pass over a trace, in time order, that turns events into processes,
 * threads and calls. Every report and export is a set of hooks on it.
 *
 * Processes, threads, images, files and stacks live until replay_free(), and
 * each has a dense `index` for the caller's own tables. Times are corrected
 * clocks. Strings end in a NUL but may hold any other byte: escape them. */
#pragma once

#include "base/prefix.h"
#include "calls/traits.h"
#include "cli/replay/blind_spots.h"
#include "cli/replay/library_calls.h"
#include "cli/replay/lock_kinds.h"
#include "cli/replay/obstacles.h"
#include "cli/trace/fields.h"
#include "cli/trace/loss.h"
#include "cli/trace/models/models.h"
#include "cli/trace/reader/reader.h"

#include <sys/wait.h>

struct module {
	char *path;
	struct text build_id;
	uint64_t start, size, bias;
	/* The path of the first module that lay at these addresses, which may be its own. */
	const char *first_path;
	/* module_id(), if it was recorded in a trace; else 0. */
	uint64_t id;
};

struct stack {
	size_t index;
	struct image *image;
	/* Return addresses, innermost first. */
	uint64_t *frames;
	size_t frame_count;
};

/* A process between its start or an exec, and the next exec or its end. */
struct image {
	size_t index;
	struct process *process;
	struct image *previous;
	enum birth birth;
	/* False in a foreign trace, where its texts are empty and its levels off. */
	bool is_recorded;
	/* Under `run --audit`: whoever made them, it has every call whose effect_is_audited(),
	 * unless `levels` has that off; and each of those names its descriptors as the kernel did.
	 */
	bool is_audited;
	/* The constructors of its libraries are running. */
	bool is_loading;
	/* It was running before its window opened; `birth` is then BIRTH_START. */
	bool is_resumed;
	/* Only the audit saw it begin, as with a static program. */
	bool lacks_library;
	int64_t start_ns;
	/* `program` is the last part of `path`; `command` is the arguments, joined. */
	char *path, *program, *command;
	/* The same, as a shell would need them typed. */
	char *quoted_command;
	unsigned char levels[CALL_ID_LIMIT];
	/* Its calls name files as the kernel did. The first release went by the text alone. */
	bool has_real_names;
	/* An exec of its own never returned. */
	bool ends_in_exec;
	/* By the kernel or the loader: the program and its libraries. A fork has none. */
	struct file **files_read;
	size_t files_read_count;
	/* The names that led to libraries through symbolic links. */
	struct file **links_read;
	size_t links_read_count;
	/* In the order recorded: a later one replaces those that it overlaps. */
	struct module **modules;
	size_t module_count;
	/* In a view of the image at an earlier call: the modules that were recorded since. */
	size_t later_module_count;
	/* Around all addresses that two modules have had; empty until then. */
	uint64_t reused_start, reused_end;
	/* As "Python 3.15", if its script's frames could not be read; else NULL. */
	const char *unknown_interpreter;
	/* 0 if it takes no samples. */
	int64_t sample_period_ns;
	/* Why it, or one of its threads, takes none though they were asked for; else NULL. */
	const char *why_unsampled;
	/* See heap.h; NULL unless it ran under --heap. */
	struct heap *heap;
	/* From the kernel; 0 if unknown. */
	int64_t peak_rss_bytes;
	/* Otherwise the peak is only the latest that was recorded. */
	bool has_final_peak;
};

/* Where a call was made or a sample taken; `image` is NULL if that is unknown. sites.h
 * names it. With no `call`, an `address` takes the place of the stack's first frame. */
struct site {
	const struct image *image;
	uint64_t address;
	const struct stack *stack;
	const char *call;
	/* Modules loaded by then: a later one may take an earlier one's addresses. */
	uint32_t module_count;
	enum call_effect effect;
};

/* A region and those around it. Equal nests are one object. */
struct nest {
	const struct nest *outer;
	const char *name;
};

/* The phases that held at some time in some thread. Each may be NULL. */
struct moment {
	const char *mark;
	const struct nest *regions;
};

/* The call that made a thread or process. */
struct origin {
	/* The caller; NULL if no traced call is known. */
	struct thread *thread;
	struct site site;
	int64_t clock_ns;
	struct moment moment;
};

enum file_kind { FILE_UNKNOWN, FILE_PATH, FILE_PIPE, FILE_SOCKET, FILE_OTHER };

/* An absolute path, or a description such as "pipe" or "socket to 127.0.0.1:80".
 * Equal names give the same object. */
struct file {
	size_t index;
	enum file_kind kind;
	char *name;
	/* Where an append lands, as far as the trace tells; else END_UNKNOWN. */
	int64_t end;
};

#define END_UNKNOWN INT64_MAX

static inline bool image_has_real_names(const struct image *image)
{
	return image->has_real_names || image->is_audited;
}

/* Otherwise a descriptor's number may be closed and reused unseen. */
static inline bool image_follows_descriptors(const struct image *image)
{
	return image->levels[CALL_open] && image->levels[CALL_close] && image->levels[CALL_dup2];
}

/* One opening of a file, shared by the descriptors that dup, fork and exec make
 * of it. Valid while a descriptor refers to it, and during the closing call. */
struct opening {
	/* Never reused. */
	uint64_t serial;
	/* Follows renames; that of a socket follows bind and connect. */
	struct file *file;
	/* The name that it was opened by, with no link followed; NULL after a rename. */
	struct file *given_file;
	int open_flags;
	/* Where its next read starts, and where its last transfer ended; -1 if unknown. */
	int64_t position, last_end;
	/* That of its file; or `unnamed_end`, once the name is free for another file. */
	int64_t *end, unnamed_end;
	bool appends;
	/* AF_* of a socket whose making was seen, else 0. */
	int domain;
	/* At either end of a pipe whose making was seen: the serial of the writing end. */
	uint64_t pipe;
	/* As a window opened, it was listening, or was a connection that had been accepted. */
	bool was_serving;
	/* Of a pipe or socket; 0 if unknown. */
	uint64_t inode;
	/* With links: its last read left bytes, so the next does not wait. */
	bool has_unread;
	/* Likewise, a write of so many bytes does not. */
	uint32_t room;
	/* Private to the links: what it reads from and writes to, or 0. */
	uint64_t inbound, outbound;
	/* Who opened it; NULL if no traced call did. */
	struct thread *opener;
	struct site site;
};

/* A socket that is known by its own address: a server's, or a connection that one accepted. */
static inline bool opening_is_bound(const struct opening *opening)
{
	return opening && starts_with(opening->file->name, "socket on ");
}

/* Going through a file's names at each change would take quadratic time. Readers look at
 * this many, and the change of a file with more is a blind spot. */
enum { LINKS_FOLLOWED = 64 };

/* A file that has had several names, by hard links. It lives until replay_free(). */
struct inode {
	/* The `file` of each is a name that it has now. */
	struct opening **names;
	size_t name_count;
	/* When it was last opened for writing or changed by name. */
	bool has_unknown_names;
};

/* NULL for most files. `opening`, which may be NULL, counts before `file`. */
const struct inode *inode_of(const struct file *file, const struct opening *opening);

static inline const struct file *inode_name(const struct inode *inode, size_t index)
{
	return inode->names[index]->file;
}

struct process {
	size_t index;
	const char *loom;
	/* The real pid, not an alias. `rank` is -1 outside MPI. */
	int pid, parent_pid, rank;
	/* 0: the machine's own. `pid_for_parent` differs from `pid` if the parent is in
	 * another; it may then be 0 until the call that started the process returns. */
	uint32_t pid_namespace;
	int pid_for_parent;
	/* Of all its images; -1 if the trace does not tell. */
	int64_t loading_ns;
	/* Of all its images, as last recorded; -1 if never. The major ones are among the first. */
	int64_t page_faults, major_faults;
	/* NULL if the parent is not in the trace. One whose stream begins later is known
	 * only after the pass, and has the higher index. Parents form no cycle. */
	struct process *parent;
	struct origin origin;
	/* The one whose stream began first. */
	const struct thread *first_thread;
	/* The one that ended it, or else one that worked until the end. NULL until then. */
	struct thread *last_thread;
	/* A traced call waited for its end, or sent it a signal. */
	bool is_reaped_or_signalled;
	/* The current one. Never NULL: a foreign trace has one with empty texts. */
	struct image *image;
	int64_t start_ns, end_ns;
	/* 0 until it ends, and in a foreign trace. If it stays ENDING_EXEC, the
	 * trace lost sight of the process there. */
	enum ending ending;
	/* To tracing the program of its last exec. */
	enum obstacle obstacle;
	/* As wait() gives it, from its own stream or its parent's; -1 if unknown. */
	int status;
	/* Who took the fatal signal, and where. */
	struct thread *fatal_thread;
	const struct stack *fatal_stack;
	/* Of its fatal signal; or else of the last that a traced call sent it. */
	struct sender {
		/* `pid` is 0 for the terminal. */
		int signal, pid;
		/* As "timeout (pid 12)". */
		const char *label;
		bool is_certain;
	} sender;
	/* The number of the window that it is seen in, or 0. It is another process in each. */
	uint64_t window;
	/* The limit at which `run --timeout` killed it; else 0. */
	int64_t timeout_ns;
};

/* Who sent the signal that it died of; NULL if that is unknown, or the process itself. */
static inline const char *process_killer(const struct process *process)
{
	return process->status > 0 && WIFSIGNALED(process->status) &&
			       WTERMSIG(process->status) == process->sender.signal
		       ? process->sender.label
		       : NULL;
}

#define VANISHED_IN_EXEC "it was killed there, or had no descriptor left for the tracer"

/* Its ending is then a kill, or what `run` saw of the program that came next. */
static inline bool process_vanished_in_exec(const struct process *process)
{
	return process->image->ends_in_exec && process->ending != ENDING_EXEC &&
	       process->ending != ENDING_RUNNING;
}

/* Tells a pid, as `viewer` knows it, from the others of its host. */
static inline uint64_t pid_key(const struct process *viewer, int64_t pid)
{
	return (uint64_t)viewer->pid_namespace << 32 | (uint32_t)pid;
}

/* The key under which the calls of its parent name it. */
static inline uint64_t process_key_for_parent(const struct process *process)
{
	return process->parent ? pid_key(process->parent, process->pid_for_parent)
			       : pid_key(process, process->pid);
}

/* One life of a tid. The main thread stays the same object across exec. */
struct thread {
	size_t index;
	struct process *process;
	struct stream *stream;
	/* The real tid. */
	int tid;
	/* The latest; empty if unknown. */
	char *name;
	/* NULL if unknown. */
	struct thread *creator;
	/* Even without a call, its site serves to name `routine`, and it has the mark. */
	struct origin origin;
	uint64_t routine, handle;
	/* The one that it runs in. */
	struct image *image;
	bool detached, joined;
	int64_t start_ns, end_ns;
	enum ending ending;
	/* From the kernel, at its end; -1 if unknown. */
	int64_t cpu_ns, ready_ns, read_bytes, written_bytes;
	/* Its CPU time at its latest sample, or exec. */
	int64_t sampled_until_ns;
	/* Where `run --timeout` found it; NULL if that is unknown. In a call, it starts at the
	 * call's site, and is the call's stack unless that has its own. */
	const struct stack *last_stack;
	/* Spent draining the ring. */
	int64_t flush_ns;
	struct loss loss;
};

/* That of its process, for a main thread. NULL if no traced call is known to have made it. */
static inline const struct origin *thread_origin(const struct thread *thread)
{
	const struct process *process = thread->process;
	const struct origin *origin =
		thread->tid == process->pid ? &process->origin : &thread->origin;
	return origin->thread ? origin : NULL;
}

/* A wait for a lock, whatever call it is made of. */
struct lock_wait {
	const struct lock_kind *kind;
	/* Other processes may take it, at the same address if they are related. */
	bool is_shared;
	/* The part of the wait in which the call's `partner` held it, from first to last. */
	int64_t held_from_ns, held_until_ns;
};

/* A call of ours, or in any trace a function of the MPI model or a stack mark. */
struct call {
	struct thread *thread;
	struct image *image;
	/* In call_table; 0 if the call is not of the table. */
	int id;
	/* How many calls of this thread enclose it. Marks of different types may
	 * cross instead; even then no two open calls have the same depth. */
	int depth;
	/* Both live until replay_free(). Equal names have equal `name_index`,
	 * which is `id` for a call of the table, and dense from CALL_ID_LIMIT on. */
	const char *name;
	size_t name_index;
	enum call_effect effect;
	/* Of the mark that opened it; -1 and 0 for a function of the MPI model. A
	 * mark with no label is named after its type. */
	int mark_type;
	int64_t mark_value;
	int64_t start_ns;
	/* The name of the latest PHASE_IS_MARK at its start, or NULL. */
	const char *phase;
	/* The rest is known only at the end. */
	int64_t end_ns;
	/* The duration less that of the calls and drains inside it. */
	int64_t self_ns;
	/* The thread was marked as waiting: for a lock call, the lock was held. */
	bool waited;
	/* Of a transfer in FD and in TO_FD: no seek lies between it and its opening's last one.
	 * Where the replay knows a position, it adds OFFSET and TO_OFFSET to the fields. */
	bool goes_on[2];
	enum outcome outcome;
	int64_t result;
	/* 0 unless it failed. */
	int error;
	/* Bytes read, written or copied. */
	uint64_t bytes;
	uint64_t site;
	const struct stack *stack;
	/* The thread that it joined or named; that held its lock for most of its wait (without
	 * `call->lock`, when that began); that last used the other end of its pipe; or that it
	 * made, if that has started. NULL if none is known. */
	struct thread *partner;
	/* NULL unless it waited for a lock, and the pass has a `still_locked_out` hook. */
	const struct lock_wait *lock;
	/* What FD (else NEW_FD) and TO_FD referred to; NULL if none. */
	struct opening *opening, *to_opening;
	/* What it acted on: where PATH and TO_PATH led, else the openings' files. A look-up, or
	 * an open that fails, goes by the text alone. */
	struct file *file, *to_file;
	/* See call_given_file(). */
	struct file *given_file;
	const struct fields *fields;
};

static inline bool is_on_semaphore_set(const struct call *call)
{
	return call->id == CALL_semop || call->id == CALL_semtimedop;
}

/* What the call locks, waits on or wakes; 0 if unknown. A System V semaphore gets a number that
 * is no address. */
static inline uint64_t lock_address(const struct call *call)
{
	if (is_on_semaphore_set(call) && fields_has(call->fields, FIELD_TAG))
		return ~(uint64_t)call->fields->numbers[FIELD_TAG];
	return (uint64_t)fields_number(call->fields, FIELD_ADDRESS, 0);
}

/* Its file's name as the program gave it, made absolute; NULL if there was none. */
static inline const struct file *call_given_file(const struct call *call)
{
	if (fields_has(call->fields, FIELD_PATH))
		return call->given_file;
	return call->opening ? call->opening->given_file : NULL;
}

static inline bool call_succeeded(const struct call *call)
{
	return call->outcome == OUTCOME_RETURNED && !call->error;
}

/* Not a mark, nor a call that runs the program's own code. */
static inline bool call_is_work_of_library(const struct call *call)
{
	return call->effect != EFFECT_ENCLOSE && (call->id || call->mark_type < 0);
}

static inline bool call_moves_bytes(const struct call *call)
{
	return call->effect == EFFECT_READ || call->effect == EFFECT_WRITE ||
	       call->effect == EFFECT_COPY;
}

/* Whether its DATA is only the start of what it read, or was to write. */
static inline bool call_data_is_cut(const struct call *call)
{
	int64_t size = call->effect == EFFECT_READ
			       ? call->result
			       : fields_number(call->fields, FIELD_SIZE, call->result);
	return size > (int64_t)fields_text(call->fields, FIELD_DATA).size;
}

static inline struct site site_of(const struct call *call)
{
	return (struct site){call->image,
			     call->site,
			     call->stack,
			     call->name,
			     (uint32_t)call->image->module_count,
			     call->effect};
}

/* Longer is damage, and would overflow sums. */
#define SAMPLE_LIMIT_NS INT64_C(3600000000000)

/* A thread was running. functions.h names where, and profile.h adds samples up. */
struct sample {
	struct thread *thread;
	int64_t clock_ns;
	/* The time in user mode that it stands for, which lies before `clock_ns`. */
	int64_t user_ns;
	/* All of the thread's CPU time since its last sample, so also the kernel's. Only in
	 * sums is it at least `user_ns`. */
	int64_t spent_ns;
	struct site site;
	struct moment moment;
	/* The innermost open call, or NULL. */
	const struct call *call;
	const struct fields *fields;
};

/* Its time is then part of that call's, as when a barrier spins. */
static inline bool sample_is_in_call(const struct sample *sample)
{
	return sample->call && call_is_work_of_library(sample->call);
}

/* Neither that, nor one of MPI's tests that are left out of the trace. */
static inline bool sample_is_own_work(const struct sample *sample)
{
	return !sample_is_in_call(sample) &&
	       !(fields_number(sample->fields, FIELD_CAUSE, 0) & SAMPLE_IN_MPI);
}

enum phase_kind { PHASE_IS_MARK, PHASE_IS_REGION, PHASE_IS_PAUSE };

/* What a program set through ovnitrace.h; phases.h says how long each kind lasts. */
struct phase {
	enum phase_kind kind;
	/* Who began it. */
	const struct stream *stream;
	struct thread *thread;
	/* Both live until replay_free(). The second is that of the region around a region. */
	const char *name, *outer_name;
	int64_t start_ns;
	/* Known at the end. `ender` is NULL unless the program itself ended it. */
	int64_t end_ns;
	struct thread *ender;
	/* A region of the tracer's own, from an exec to the end of the libraries' constructors. */
	bool is_loading;
};

typedef void phase_hook(void *context, const struct phase *phase);

enum stay_kind {
	/* Goes without saying, so viewers leave it out: running, progressing, a task's body. */
	STAY_IMPLIED,
	/* Cooling, paused or warming: the thread does no work. */
	STAY_STOPPED,
	STAY_OFF_CPU,
	/* It runs, but makes no progress. Such a stay need not nest with the others. */
	STAY_IDLE,
	STAY_IN_RUNTIME,
	/* A task or shared work, named by its type. */
	STAY_IN_TASK,
};

/* A state of one of ovni's models. It lives until replay_free(). */
struct model_state {
	size_t index;
	enum stay_kind kind;
	enum channel_id channel;
	/* In Paraver, or 0. That of a task type is ours. */
	int value;
	const char *model, *name;
};

/* One time that a thread spent in such a state. Those of one channel nest. */
struct stay {
	const struct model_state *state;
	struct thread *thread;
	/* The ids of a task and of its body, or 0. */
	uint32_t task, body;
	int64_t start_ns;
	/* Known at the end. `self_ns` is how long the emulator shows it: while it is the
	 * innermost of its channel, and the thread's state lets that be shown. */
	int64_t end_ns, self_ns;
};

typedef void stay_hook(void *context, const struct stay *stay);

enum link_kind {
	/* From the call that made a thread or process, to its start. */
	LINK_CREATE,
	/* From an unlock, signal, post or MPI call, to the end of the wait that it ended. */
	LINK_WAKE,
	/* From the end of a thread, to the end of the join that waited for it. */
	LINK_JOIN,
	/* From the start of an MPI send, to the end of the call that received it. */
	LINK_MESSAGE,
	/* From the end of a process, to the end of the call in which its parent awaited that. */
	LINK_EXIT,
	/* From a write, read, connect or close, to the end of the wait at the other end. */
	LINK_DATA,
	/* From the call that sent a signal, to the end of the one that it interrupted. */
	LINK_SIGNAL,
	/* From the last to arrive at an OpenMP barrier or MPI collective, to each who waited. */
	LINK_BARRIER,
	LINK_KIND_COUNT
};

/* "create", "wake", … */
extern const char *const link_kind_names[LINK_KIND_COUNT];

/* One thread set another going. */
struct link {
	enum link_kind kind;
	/* They differ, and have begun; either may have ended. */
	struct thread *from, *to;
	int64_t from_ns, to_ns;
	/* How long the call that ends at `to_ns` lasted; 0 for LINK_CREATE. */
	int64_t waited_ns;
};

/* Two clocks of one host agree to within this. */
enum { CLOCK_TOLERANCE_NS = 1000 };

/* An MPI call. One that ends a loop of tests starts with that loop. */
struct message_end {
	struct thread *thread;
	int64_t start_ns, end_ns;
};

struct mpi_call {
	struct message_end span;
	int id;
	struct site site;
	/* The end of its thread's last earlier call that needed another, be that late or not. */
	int64_t met_ns;
	/* Its time in MPI, with that of the unrecorded calls before it. */
	int64_t mpi_ns;
	/* How much sooner its thread would be here if MPI itself took no time. */
	int64_t saved_ns;
	/* The call for whose start it waited last, or NULL. That may have no site and end yet. */
	const struct mpi_call *awaited;
};

/* Whoever sets any of these sets `matched`. */
struct mpi_hooks {
	/* Each end of a message, whether or not it finds its other. */
	void (*moved)(void *context, const struct thread *thread, enum direction direction,
		      int peer, uint64_t bytes);
	/* The call that sent a message, and that which completed its receive. */
	void (*matched)(void *context, const struct message_end *sent,
			const struct message_end *received);
	/* Each call of a rank, in the order of their ends, but perhaps long after. */
	void (*call)(void *context, const struct mpi_call *call);
};

/* Of a lock, when the trace ends. */
struct holder {
	/* If not 0, the lock that the thread waits for, though no call says so: it retakes a
	 * condition's mutex, or was seen blocked inside libc. */
	uint64_t unrecorded_lock;
	/* 0 if unknown. `thread` is NULL too for a holder that is not in the trace, or is in
	 * the parent that forked with the lock held. */
	int tid;
	const struct thread *thread;
	/* It released the lock, and nothing says who took it next. */
	bool is_guess;
	/* The lock was released so late that the waiter may have been about to get it. */
	bool has_just_woken;
	/* If that call was recorded. */
	struct site taken_at;
};

/* A child that a traced call started and that left no stream. */
struct unseen_child {
	struct origin origin;
	/* 0 if unknown. */
	int pid;
	bool is_reaped_or_signalled;
	char *command;
	enum obstacle obstacle;
	/* As wait() gives it; -1 if unknown. */
	int status;
};

struct replay {
	struct trace *trace;
	struct process **processes;
	struct thread **threads;
	struct file **files;
	size_t process_count, thread_count, file_count;
	/* `start_ns` is that of the first thread, and is set before any hook runs. */
	int64_t start_ns, end_ns;
	uint64_t event_count, call_count, sample_count;
	/* Complete once the pass is over. */
	struct loss loss;
	struct unseen_child *unseen_children;
	struct blind_spot *blind_spots;
	size_t unseen_child_count, blind_spot_count;
	struct library_calls library_calls;
	/* Its programs were started paused, so whole processes may have come and gone unseen. */
	bool has_windows;
};

/* Any hook may be NULL. Arguments marked const are valid during the hook only.
 * Every begin gets its end, also in a trace that was cut. */
struct replay_hooks {
	/* An event, before the hooks that it causes. Unless `sees_every_event` is set,
	 * the marks and records of the table's calls may be left out, which is faster. */
	void (*event)(void *context, const struct event *event);
	/* Every record but RECORD_CALL and RECORD_SAMPLE, once the replay has taken it in. */
	void (*record)(void *context, struct thread *thread, enum record_kind kind,
		       const struct fields *fields, int64_t clock_ns);
	/* Once its creator, name and image are known, and before its first call. */
	void (*thread_begin)(void *context, struct thread *thread);
	void (*thread_end)(void *context, struct thread *thread);
	void (*call_begin)(void *context, const struct call *call);
	void (*call_end)(void *context, const struct call *call);
	void (*sample)(void *context, const struct sample *sample);
	/* The CPU time since the last sample, when a thread ends or leaves its program, whether
	 * or not it takes samples. It has only `spent_ns`, and no stack. */
	void (*unsampled)(void *context, const struct sample *rest);
	/* No descriptor refers to it any more. */
	void (*opening_end)(void *context, const struct opening *opening);
	void (*flush)(void *context, struct thread *thread, int64_t start_ns, int64_t end_ns);
	/* A thread's regions end after its calls and before itself; a pause may outlast it. */
	phase_hook *phase_begin, *phase_end;
	/* With these, the pass warns of the models' events that begin or end no stay. */
	stay_hook *stay_begin, *stay_end;
	/* In no order, and perhaps well after both ends, but never before the hooks on the
	 * calls at its ends. */
	void (*link)(void *context, const struct link *link);
	struct mpi_hooks mpi;
	/* After the last thread's end, for each wait for a lock that was unfinished; and for a
	 * semaphore that another thread took last. `since_ns` is its call's start, or 0. */
	void (*still_locked_out)(void *context, const struct thread *thread, int64_t since_ns,
				 const struct holder *holder);
	/* A mark that is set, not pushed; `type` is below MARK_TYPE_LIMIT. */
	void (*mark)(void *context, struct thread *thread, int type, int64_t value,
		     int64_t clock_ns);
	/* Of a followed trace, before each wait for more events: the time to flush. */
	void (*idle)(void *context);
	/* For hooks that use only a call's name, times and values: take one stream
	 * after another, which is faster. Files and relations are then unreliable. */
	bool any_order;
	bool sees_every_event;
	/* The `event` hook shows what the stays leave out, so no warning is due. */
	bool shows_other_events;
	/* Another pass will warn of lost events. */
	bool is_quiet;
};

/* Shows progress if stderr is a terminal, and warns once on stderr if events
 * were lost. Prints the cause and returns NULL if the trace cannot be read. */
struct replay *replay_run(struct trace *trace, const struct replay_hooks *hooks, void *context);
void replay_free(struct replay *replay);

/* The names of its marks and regions, as keys. */
const struct table *replay_phase_names(const struct replay *replay);

/* "returned", "abandoned", "unfinished" or "lost". */
const char *outcome_name(enum outcome outcome);

/* Who last read from the pipe, by the serial of its writing end; NULL if that is
 * unknown, or forgotten among thousands of later pipes. */
const struct thread *replay_pipe_reader(const struct replay *replay, uint64_t pipe);

/* During a hook on the call. The moment lives until replay_free(). */
struct moment call_moment(const struct call *call);

/* During a pass: the thread of `process` that has `tid` now, or
 * last had it; and what descriptor `fd` refers to. Each may return NULL. */
struct thread *process_find_tid(const struct process *process, int tid);
struct opening *process_opening(const struct process *process, int fd);
/* The opening that a link from a path such as /proc/self/fd/3 leads to, or NULL. */
struct opening *call_linked_opening(const struct call *call);
