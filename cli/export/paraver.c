/* The Paraver export, and the files that name what paraver_records.c writes. */
#include "cli/export/paraver.h"
#include "cli/escape.h"
#include "cli/memory.h"

#include <errno.h>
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

/* The files of share/paraver, each with the type that it shows. */
#define VIEWS(VIEW) \
	VIEW(thread, calls, TYPE_FIRST_MARK + MARK_TYPE_CALL) \
	VIEW(thread, state, TYPE_STATE) \
	VIEW(thread, cpu, TYPE_CPU) \
	VIEW(thread, flushes, TYPE_FLUSH) \
	VIEW(thread, mpi, TYPE_MPI) \
	VIEW(thread, switches, TYPE_SWITCH) \
	VIEW(thread, phases, TYPE_PHASE) \
	VIEW(thread, regions, TYPE_REGION) \
	VIEW(thread, gaps, TYPE_GAP) \
	VIEW(cpu, calls, TYPE_FIRST_MARK + MARK_TYPE_CALL) \
	VIEW(cpu, load, TYPE_RUNNING_THREADS) \
	VIEW(cpu, thread, TYPE_TID) \
	VIEW(cpu, process, TYPE_PID) \
	VIEW(cpu, mpi, TYPE_MPI)

#define EMBED(rows, name, type) \
	__asm__(".pushsection .rodata\n" \
		"paraver_" #rows "_" #name ":\n" \
		".incbin \"share/paraver/" #rows "-" #name ".cfg\"\n" \
		".byte 0\n" \
		".popsection"); \
	extern const char paraver_##rows##_##name[] __attribute__((visibility("hidden")));
// clang-format on
VIEWS(EMBED)

static bool has_type(const struct export_job *job, const struct paraver_layout *layout, int type)
{
	switch (type) {
	case TYPE_MPI:
		return layout->has_mpi;
	case TYPE_SWITCH:
		return layout->has_kernel;
	case TYPE_PHASE:
	case TYPE_REGION:
		return layout->phase_names.count > 0;
	case TYPE_GAP:
		return layout->has_gaps;
	default:
		return type < TYPE_FIRST_MARK ||
		       job->trace->mark_types[type - TYPE_FIRST_MARK].title;
	}
}

/* A view of the program's own marks is that of the calls, renamed and retyped. */
static void write_mark_view(struct export_job *job, const char *rows, const char *calls_view,
			    int mark)
{
	char *name = format_string("cfg/%s-mark-%d.cfg", rows, mark);
	char *title = escape_text(job->trace->mark_types[mark].title);
	const char *old_title = strstr(calls_view, "Calls");
	const char *rest = old_title + strlen("Calls"), *old_type = strrchr(calls_view, ' ');
	FILE *file = destination_create(job->destination, name);
	fprintf(file, "%.*s%s%.*s %d\n", (int)(old_title - calls_view), calls_view, title,
		(int)(old_type - rest), rest, TYPE_FIRST_MARK + mark);
	fclose(file);
	free(title);
	free(name);
}

static void write_views(struct export_job *job, const struct paraver_layout *layout)
{
#define ROW(rows, name, type) {"cfg/" #rows "-" #name ".cfg", paraver_##rows##_##name, type},
	static const struct {
		const char *name, *text;
		int type;
	} views[] = {VIEWS(ROW)};
	for (size_t i = 0; i < COUNT_OF(views); i++)
		if (has_type(job, layout, views[i].type))
			destination_append(job->destination, views[i].name, views[i].text,
					   strlen(views[i].text));
	for (int mark = 0; mark < MARK_TYPE_LIMIT; mark++) {
		if (mark == MARK_TYPE_CALL || !job->trace->mark_types[mark].title)
			continue;
		write_mark_view(job, "thread", paraver_thread_calls, mark);
		write_mark_view(job, "cpu", paraver_cpu_calls, mark);
	}
}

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

static void write_legends(struct export_job *job, const struct paraver_layout *layout)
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

static void write_rows(struct export_job *job, const struct paraver_layout *layout)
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

static int write_files(struct export_job *job, struct paraver_layout *layout,
		       struct paraver_selection *selection)
{
	paraver_arrange(layout, job->trace, selection);
	if (!layout->thread_count)
		return fail(job->trace->directory, "no thread is selected");
	int result = paraver_write_records(job, layout, selection);
	if (result < 0)
		return result;
	write_legends(job, layout);
	write_rows(job, layout);
	write_views(job, layout);
	return 0;
}

int paraver_export(struct export_job *job)
{
	struct paraver_layout layout = {0};
	struct paraver_selection *selection = NULL;
	int result = export_open_trace(
		job, &(struct trace_options){.visit = paraver_visit_stream, .context = &layout});
	if (result == 0 && job->filter.is_active && !(selection = paraver_select(job)))
		result = -EINVAL;
	if (result == 0)
		result = write_files(job, &layout, selection);
	if (selection)
		paraver_selection_free(selection);
	paraver_layout_free(&layout);
	return result;
}
