#include "writer/format/metadata.h"

#include "calls/table.h"
#include "writer/format/record.h"

#define LABEL(id, name) ",\"" #id "\":\"" #name "\""

/* Made by the compiler, since every process writes them. MPI's rows come last. */
static const char labels[] =
#define ROW(id, name, ...) LABEL(id, name)
#include "calls/rows.def"
	;

enum {
	SIZE_BEFORE_MPI = 0
// NOLINTNEXTLINE(bugprone-macro-parentheses): each row is a term of the sum.
#define ROW(id, name, group, ...) +(GROUP_##group != GROUP_MPI) * (sizeof LABEL(id, name) - 1)
#include "calls/rows.def"
};

static void add_labels(struct builder *json, bool uses_mpi)
{
	builder_add(json, ", \"labels\": {");
	builder_add_bytes(json, labels + 1, (uses_mpi ? sizeof labels - 1 : SIZE_BEFORE_MPI) - 1);
	builder_add(json, "}");
}

void metadata_format(struct builder *json, const struct identity *identity, int stream_tid,
		     bool finished)
{
	/* Paraver names a row by app_id and tid, so the pid tells processes apart. */
	int app_id = identity->rank < 0 ? identity->stream_pid : identity->rank + 1;
	builder_add(json,
		    METADATA_START "%d, \"part\": \"thread\",\n"
				   " \"tid\": %d, \"pid\": %d, \"loom\": \"%q\", \"app_id\": %d,\n",
		    finished, stream_tid, identity->stream_pid, identity->loom, app_id);
	if (identity->rank >= 0)
		builder_add(json, " \"rank\": %d, \"nranks\": %d,\n", identity->rank,
			    identity->rank_count);
	builder_add(json,
		    " \"lib\": {\"version\": \"" OVNITRACE_VERSION
		    "\", \"commit\": \"ovnitrace\"},\n"
		    " \"require\": {\"ovni\": \"1.1.0\"%s},\n"
		    " \"loom_cpus\": [{\"index\": 0, \"phyid\": 0}],\n"
		    " \"mark\": {\"%d\": {\"title\": \"Call\", \"chan_type\": \"stack\"",
		    identity->rank_count > 0 ? ", \"mpi\": \"1.0.0\"" : "", MARK_TYPE_CALL);
	/* The emulator joins the labels of all streams, so one a process is enough. */
	if (stream_tid == identity->pid)
		add_labels(json, identity->rank_count > 0);
	builder_add(json,
		    "}}},\n \"ovnitrace\": {\"format\": %d, \"wall_offset_ns\": \"%D\", "
		    "\"boot_id\": \"%q\"}}\n",
		    FORMAT_VERSION, identity->wall_offset_ns, identity->boot_id);
}
