/* What the parts of the Paraver export share. Rows, types and values are those
 * of ovniemu, so that views made for its output open ours. */
#pragma once

#include "cli/base/table.h"
#include "cli/formats/selection.h"
#include "cli/replay/channels.h"

enum paraver_type {
	TYPE_PID = 1,
	TYPE_TID = 2,
	TYPE_RUNNING_THREADS = 3,
	TYPE_STATE = 4,
	TYPE_CPU = 6,
	TYPE_FLUSH = 7,
	TYPE_MPI = 25,
	TYPE_SWITCH = 45,
	TYPE_FIRST_MARK = 100,
	/* These are ours, and appear only in a trace that has such records. */
	TYPE_PHASE = 1000,
	TYPE_REGION = 1001,
	TYPE_GAP = 1002,
	/* Those of Extrae's samples, for its views. */
	TYPE_FUNCTION = 30000000,
	TYPE_LINE = 30000100,
};

enum paraver_gap { GAP_LOSS = 1, GAP_PAUSE };

/* A type that follows a channel of a runtime's model. */
struct paraver_column {
	int type;
	enum channel_id channel;
	enum { OF_STATE, OF_TASK_ID, OF_BODY_ID, OF_APP_ID, OF_RANK } shows;
	const char *title;
};

struct paraver_cpu {
	int index, physical_id;
	size_t row;
};

struct paraver_loom {
	const char *name;
	int lowest_rank;
	/* Of struct paraver_cpu, by index. */
	struct table cpus;
	size_t virtual_row;
};

struct paraver_process {
	struct paraver_loom *loom;
	int app_id, rank;
	size_t first_stream;
};

struct paraver_thread {
	const struct stream *stream;
	struct paraver_process *process;
};

/* Rows count from 0 here, and from 1 in the files. */
struct paraver_layout {
	/* By name; by loom and pid. */
	struct table looms, processes;
	struct paraver_thread *threads;
	char **cpu_names;
	size_t thread_count, cpu_count;
	/* Of the models that the trace requires. */
	struct paraver_column *columns;
	size_t column_count;
	struct channels channels;
	/* For paraver_value(): of phases and regions, and of what was sampled. */
	struct table phase_names, function_names, line_names;
	bool has_gaps;
};

/* A name's position plus one. */
static inline int64_t paraver_value(struct table *names, const char *name)
{
	return (int64_t)table_id_bytes(names, name, strlen(name), NULL);
}

/* The trace's metadata visitor; `layout` starts zeroed. */
int paraver_visit_stream(void *layout, struct stream *stream, const cJSON *metadata);
/* `selection` may be NULL. */
void paraver_arrange(struct paraver_layout *layout, const struct trace *trace,
		     const struct event_selection *selection);
void paraver_list_columns(struct paraver_layout *layout, const struct trace *trace);
void paraver_layout_free(struct paraver_layout *layout);

/* Writes thread.prv and cpu.prv. */
int paraver_write_records(struct export_job *job, struct paraver_layout *layout,
			  struct event_selection *selection);
/* These follow the records, which tell the phases and gaps. */
void paraver_write_legends(struct export_job *job, const struct paraver_layout *layout);
void paraver_write_rows(struct export_job *job, const struct paraver_layout *layout);
void paraver_write_views(struct export_job *job, const struct paraver_layout *layout);
