/* The .pcf and .row files, which name what paraver_records.c writes. */
#include "cli/base/escape.h"
#include "cli/base/memory.h"
#include "cli/formats/paraver/paraver.h"

#include <inttypes.h>

// clang-format off
const char *const paraver_mpi_functions[MPI_FUNCTION_COUNT] = {
	"MPI_Init", "MPI_Init_thread", "MPI_Finalize",
	"MPI_Wait", "MPI_Waitall", "MPI_Waitany", "MPI_Waitsome",
	"MPI_Test", "MPI_Testall", "MPI_Testany", "MPI_Testsome",
	"MPI_Recv", "MPI_Send", "MPI_Bsend", "MPI_Rsend", "MPI_Ssend",
	"MPI_Sendrecv", "MPI_Sendrecv_replace",
	"MPI_Irecv", "MPI_Isend", "MPI_Ibsend", "MPI_Irsend", "MPI_Issend",
	"MPI_Isendrecv", "MPI_Isendrecv_replace",
	"MPI_Allgather", "MPI_Allreduce", "MPI_Alltoall", "MPI_Barrier", "MPI_Bcast", "MPI_Gather",
	"MPI_Reduce", "MPI_Reduce_scatter", "MPI_Reduce_scatter_block", "MPI_Scatter", "MPI_Scan",
	"MPI_Exscan",
	"MPI_Iallgather", "MPI_Iallreduce", "MPI_Ialltoall", "MPI_Ibarrier", "MPI_Ibcast",
	"MPI_Igather", "MPI_Ireduce", "MPI_Ireduce_scatter", "MPI_Ireduce_scatter_block",
	"MPI_Iscatter", "MPI_Iscan", "MPI_Iexscan",
};
// clang-format on

static void write_type(FILE *file, int type, const char *title)
{
	char *escaped = escape_text(title);
	fprintf(file, "\n\nEVENT_TYPE\n0 %d %s\nVALUES\n", type, escaped);
	free(escaped);
}

static void write_label(FILE *file, int64_t value, const char *label)
{
	char *escaped = escape_text(label);
	fprintf(file, "%" PRId64 " %s\n", value, escaped);
	free(escaped);
}

static void write_labels(FILE *file, int type, const char *title, const char *const labels[],
			 size_t count)
{
	write_type(file, type, title);
	for (size_t i = 0; i < count; i++)
		write_label(file, (int64_t)i + 1, labels[i]);
}

/* Starts a .pcf with the types that both views have. */
static FILE *begin_legend(struct export_job *job, const struct paraver_layout *layout,
			  const char *name)
{
	FILE *file = destination_create(job->destination, name);
	fputs("DEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\nLOOK_BACK 100\nSPEED 1\n"
	      "FLAG_ICONS ENABLED\nNUM_OF_STATE_COLORS 1000\nYMAX_SCALE 37\n\n\n"
	      "DEFAULT_SEMANTIC\n\nTHREAD_FUNC State As Is\n\n\n"
	      "STATES_COLOR\n0 {0, 0, 0}\n1 {46, 160, 67}\n2 {214, 64, 56}\n3 {110, 110, 110}\n"
	      "4 {240, 160, 40}\n5 {70, 130, 220}\n",
	      file);
	write_type(file, TYPE_TID, "Thread id");
	write_labels(file, TYPE_FLUSH, "Writing the trace", (const char *[]){"Flushing"}, 1);
	if (layout->has_mpi)
		write_labels(file, TYPE_MPI, "MPI function", paraver_mpi_functions,
			     MPI_FUNCTION_COUNT);
	if (layout->has_kernel) {
		write_type(file, TYPE_SWITCH, "Context switch");
		write_label(file, SWITCHED_OUT, "Off the CPU");
	}
	for (int mark = 0; mark < MARK_TYPE_LIMIT; mark++) {
		const struct mark_type *type = &job->trace->mark_types[mark];
		if (!type->title)
			continue;
		write_type(file, TYPE_FIRST_MARK + mark, type->title);
		for (size_t i = 0; type->labels && i < type->labels->count; i++)
			write_label(file, (int64_t)type->labels->entries[i].number,
				    type->labels->entries[i].value);
	}
	return file;
}

void paraver_write_legends(struct export_job *job, const struct paraver_layout *layout)
{
	FILE *file = begin_legend(job, layout, "thread.pcf");
	write_labels(file, TYPE_STATE, "Thread state",
		     (const char *[]){"Running", "Paused", "Dead", "Cooling", "Warming"},
		     STATE_WARMING);
	write_labels(file, TYPE_CPU, "CPU", (const char *const *)layout->cpu_names,
		     layout->cpu_count);
	for (int type = TYPE_PHASE; layout->phase_names.count && type <= TYPE_REGION; type++) {
		write_type(file, type, type == TYPE_PHASE ? "Phase" : "Region");
		TABLE_FOR_EACH (entry, &layout->phase_names)
			write_label(file, (intptr_t)entry->value, entry->key);
	}
	if (layout->has_gaps)
		write_labels(file, TYPE_GAP, "Gap in the trace",
			     (const char *[]){"Events were lost", "Tracing is paused"}, GAP_PAUSE);
	fclose(file);

	file = begin_legend(job, layout, "cpu.pcf");
	write_type(file, TYPE_PID, "Process id");
	write_type(file, TYPE_RUNNING_THREADS, "Running threads");
	fclose(file);
}

static FILE *begin_rows(struct export_job *job, const char *name, size_t count)
{
	FILE *file = destination_create(job->destination, name);
	fprintf(file, "LEVEL NODE SIZE 1\nhostname\n\nLEVEL THREAD SIZE %zu\n", count);
	return file;
}

void paraver_write_rows(struct export_job *job, const struct paraver_layout *layout)
{
	FILE *file = begin_rows(job, "thread.row", layout->thread_count);
	for (size_t i = 0; i < layout->thread_count; i++)
		fprintf(file, "TH %d.%d\n", layout->threads[i].process->app_id,
			layout->threads[i].stream->tid);
	fclose(file);

	file = begin_rows(job, "cpu.row", layout->cpu_count);
	for (size_t i = 0; i < layout->cpu_count; i++)
		fprintf(file, "%s\n", layout->cpu_names[i]);
	fclose(file);
}
