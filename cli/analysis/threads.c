/* Each thread's time, by what it did. */
#include "cli/analysis/pass.h"
#include "cli/base/memory.h"

struct busy_thread {
	const struct thread *thread;
	int64_t busy_ns;
};

static int busiest_first(const void *left, const void *right)
{
	const struct busy_thread *a = left, *b = right;
	return COMPARE(b->busy_ns, a->busy_ns) ?: COMPARE(a->thread->index, b->thread->index);
}

static void print_row(struct sheet *sheet, const struct thread *thread)
{
	const int64_t *ns = analysis_thread(sheet->analysis, thread)->ns;
	const struct place *routine = thread_routine_place(thread),
			   *creation = site_place(&thread->origin.site);
	/* Behind std::thread, the routine is the library's and the creating line says more. */
	bool shows_routine = routine && routine->symbol && !routine->is_system;
	char *origin = thread->creator ? format_string(", from %d%s%s", thread->creator->tid,
						       creation ? " at " : "",
						       creation ? creation->text : "")
				       : copy_string("");
	sheet_line(sheet, "  %7d %8s %8s %8s %8s %8s %8s %8s  %s%s%s%s", thread->tid,
		   duration_cell(thread->end_ns - thread->start_ns).text,
		   thread->cpu_ns < 0 ? "?" : duration_cell(thread->cpu_ns).text,
		   thread->ready_ns < 0 ? "?" : duration_cell(thread->ready_ns).text,
		   duration_cell(ns[ACTIVITY_LOCK]).text, duration_cell(ns[ACTIVITY_WAIT]).text,
		   duration_cell(ns[ACTIVITY_IO]).text, duration_cell(ns[ACTIVITY_SLEEP]).text,
		   *thread->name ? thread->name : thread->process->image->program,
		   shows_routine ? ": " : "", shows_routine ? routine->symbol : "", origin);
	free(origin);
}

static void print(struct sheet *sheet, void *state)
{
	(void)state;
	const struct analysis *analysis = sheet->analysis;
	struct busy_thread *rows = allocate_array(analysis->replay->thread_count, sizeof *rows);
	size_t count = 0;
	for (size_t i = 0; i < analysis->replay->thread_count; i++) {
		const struct thread *thread = analysis->replay->threads[i];
		if (analysis_shows_thread(analysis, thread))
			rows[count++] =
				(struct busy_thread){thread, thread_busy_ns(analysis, thread)};
	}
	ARRAY_SORT(rows, count, busiest_first);
	sheet_heading(sheet, "Threads: %s in %s over %s, busiest first", human_count(count).text,
		      count_with_noun(count_shown_processes(analysis), "process", "processes").text,
		      human_duration(analysis->duration_ns).text);
	sheet_line(sheet, "  %7s %8s %8s %8s %8s %8s %8s %8s  %s", "TID", "LIFE", "RUNNING",
		   "READY", "LOCKED", "WAITING", "I/O", "ASLEEP", "NAME");
	for (size_t i = 0; i < sheet_rows(sheet, count); i++)
		print_row(sheet, rows[i].thread);
	sheet_rest(sheet, count);
	free(rows);
}

static void print_json(struct sheet *sheet, void *state)
{
	(void)state;
	const struct replay *replay = sheet->analysis->replay;
	sheet_list_begin(sheet, "threads");
	for (size_t i = 0; i < replay->thread_count; i++) {
		const struct thread *thread = replay->threads[i];
		if (!analysis_shows_thread(sheet->analysis, thread))
			continue;
		const struct totals *totals = analysis_thread(sheet->analysis, thread);
		cJSON *item = cJSON_CreateObject();
		json_add_thread(item, thread);
		json_add_text(item, "name", thread->name);
		json_add_known(item, "creator_tid", thread->creator ? thread->creator->tid : -1);
		json_add_place(item, "created_at", site_place(&thread->origin.site));
		json_add_place(item, "routine", thread_routine_place(thread));
		json_add_integer(item, "start_ns", thread->start_ns - replay->start_ns);
		json_add_integer(item, "duration_ns", thread->end_ns - thread->start_ns);
		json_add_known(item, "running_ns", thread->cpu_ns);
		json_add_known(item, "ready_ns", thread->ready_ns);
		json_add_totals(item, totals);
		sheet_item(sheet, item);
	}
}

const struct section threads_section = {.print = print, .print_json = print_json};
