/* The runs in a trace, their process trees, and crashes. */
#include "cli/analysis/pass.h"
#include "cli/memory.h"

#include <signal.h>
#include <sys/wait.h>

enum { CRASH_FRAME_LIMIT = 8, INDENT_LIMIT = 16, COMMAND_WIDTH = 100 };

void processes_thread_begin(struct analysis *analysis, const struct thread *thread)
{
	struct pass *pass = analysis->pass;
	const struct process *process = thread->process;
	struct process_totals *totals =
		ARRAY_AT(pass->processes, pass->process_count, process->index);
	if (totals->thread_count)
		return;
	/* A daemon's stream may begin after its parent's has ended. */
	if (!analysis->run_count || (!pass->live_count && !process->parent)) {
		int64_t last_end_ns =
			analysis->run_count ? analysis->runs[analysis->run_count - 1].end_ns : 0;
		pass->origin_ns += thread->start_ns - last_end_ns;
		ARRAY_APPEND(analysis->runs, analysis->run_count,
			     (struct run){process, thread->start_ns, thread->start_ns});
	}
	totals->run = analysis->run_count - 1;
}

int64_t process_run_ns(const struct analysis *analysis, const struct process *process)
{
	const struct run *run = &analysis->runs[totals_of_process(analysis, process)->run];
	return run->end_ns - run->start_ns;
}

/* 0 if none ended it. */
static int signal_of(const struct process *process)
{
	return process->status >= 0 && WIFSIGNALED(process->status) ? WTERMSIG(process->status) : 0;
}

static int exit_code_of(const struct process *process)
{
	return process->status >= 0 && WIFEXITED(process->status) ? WEXITSTATUS(process->status)
								  : -1;
}

bool process_crashed(const struct process *process)
{
	int number = signal_of(process);
	return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
	       number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

struct wording process_ending_label(const struct process *process)
{
	struct wording label = {"ended"};
	const char *name = sigabbrev_np(signal_of(process));
	if (signal_of(process) && name)
		snprintf(label.text, sizeof label.text, "SIG%s", name);
	else if (signal_of(process))
		snprintf(label.text, sizeof label.text, "signal %d", signal_of(process));
	else if (exit_code_of(process) >= 0)
		snprintf(label.text, sizeof label.text, "exit %d", exit_code_of(process));
	else if (process->ending == ENDING_RUNNING)
		label = (struct wording){"running"};
	else if (process->ending == ENDING_KILLED)
		label = (struct wording){"killed"};
	else if (process->ending == ENDING_EXEC)
		label = (struct wording){"unseen"};
	return label;
}

static void find_crash(struct analysis *analysis, const struct process *process)
{
	struct site site = {process->image, 0, process->fatal_stack, NULL,
			    process->image->module_count};
	struct finding facts = {"crash", URGENCY_FATAL,
				.cost_ns = process->end_ns - process->start_ns,
				.place = site_place(&site), .thread = process->fatal_thread};
	struct finding *finding = finding_add(
		analysis, facts, "Crash: %s (pid %d) died of %s%s%s.", process->image->program,
		process->pid, process_ending_label(process).text, facts.place ? " at " : "",
		facts.place ? facts.place->text : "");
	const struct place *frames[CRASH_FRAME_LIMIT];
	size_t frame_count = site_frames(&site, frames, CRASH_FRAME_LIMIT);
	if (frame_count && facts.thread)
		finding_detail(finding, "The stack of %s:", thread_label(facts.thread).text);
	for (size_t i = 0; i < frame_count; i++)
		finding_detail(finding, "  %s", frames[i]->text);
}

/* In a script or a build, the child that the rest waited for. */
static void note_long_child(struct analysis *analysis)
{
	const struct process *longest = NULL;
	int64_t longest_ns = MILLISECONDS(20);
	for (size_t i = 0; i < analysis->replay->process_count; i++) {
		const struct process *process = analysis->replay->processes[i];
		int64_t life_ns = process->end_ns - process->start_ns;
		int64_t busy_ns = totals_of_process(analysis, process)->busy_ns;
		int64_t ns = busy_ns < life_ns ? busy_ns : life_ns;
		if (process->parent && ns > longest_ns) {
			longest = process;
			longest_ns = ns;
		}
	}
	if (longest && share_of(longest_ns, analysis->duration_ns) >= 0.25)
		finding_add(analysis,
			    (struct finding){"long_child", URGENCY_NOTE, .cost_ns = longest_ns},
			    "The child %s (pid %d) was busy for %s (%d%% of the run).",
			    longest->image->program, longest->pid, human_duration(longest_ns).text,
			    percent_of(longest_ns, analysis->duration_ns));
}

static void finish(struct analysis *analysis, void *state)
{
	(void)state;
	for (size_t i = 0; i < analysis->replay->process_count; i++)
		if (process_crashed(analysis->replay->processes[i]))
			find_crash(analysis, analysis->replay->processes[i]);
	note_long_child(analysis);
	if (analysis->run_count > 1)
		finding_add(analysis,
			    (struct finding){"several_runs", URGENCY_NOTE,
					     .cost_ns = analysis->duration_ns},
			    "This directory holds %s, and the figures are their sum. "
			    "'ovnitrace run' starts a fresh trace.",
			    COUNTED(analysis->run_count, "separate run").text);
}

struct node {
	/* Indexes plus one. */
	size_t first_child, next_sibling;
	bool is_shown;
};

static int longest_first(const void *left, const void *right)
{
	const struct process *a = *(struct process *const *)left,
			     *b = *(struct process *const *)right;
	int order = COMPARE(b->end_ns - b->start_ns, a->end_ns - a->start_ns);
	return order ? order : COMPARE(a->index, b->index);
}

/* NULL also for a parent that began later, as in a damaged trace: no cycle can form. */
static const struct process *parent_of(const struct process *process)
{
	return process->parent && process->parent->index < process->index ? process->parent : NULL;
}

/* The tree of the longest processes and their ancestors; its root is the last node. */
static struct node *make_tree(const struct replay *replay, size_t limit)
{
	size_t count = replay->process_count;
	struct node *nodes = allocate_array(count + 1, sizeof *nodes);
	struct process **sorted = copy_bytes(replay->processes, count * sizeof(struct process *));
	ARRAY_SORT(sorted, count, longest_first);
	for (size_t i = 0; i < limit; i++)
		for (const struct process *at = sorted[i]; at && !nodes[at->index].is_shown;
		     at = parent_of(at))
			nodes[at->index].is_shown = true;
	free(sorted);
	for (size_t i = count; i-- > 0;) {
		const struct process *parent = parent_of(replay->processes[i]);
		struct node *above = &nodes[parent ? parent->index : count];
		if (!nodes[i].is_shown)
			continue;
		nodes[i].next_sibling = above->first_child;
		above->first_child = i + 1;
	}
	return nodes;
}

static void print_row(struct sheet *sheet, const struct process *process, int depth)
{
	const char *command = process->image->command;
	int width = sheet->row_limit == SIZE_MAX ? TEXT_LIMIT : COMMAND_WIDTH;
	bool is_cut = strlen(command) > (size_t)width;
	while (is_cut && width > 0 && (command[width] & 0xc0) == 0x80)
		width--;
	sheet_line(sheet, "  %7d %8s %8s %8s  %-8s %*s%.*s%s", process->pid,
		   human_duration(process->start_ns - sheet->analysis->replay->start_ns).text,
		   duration_cell(process->end_ns - process->start_ns).text,
		   duration_cell(totals_of_process(sheet->analysis, process)->cpu_ns).text,
		   process_ending_label(process).text,
		   2 * (depth < INDENT_LIMIT ? depth : INDENT_LIMIT), "", width, command,
		   is_cut ? "..." : "");
}

static void print(struct sheet *sheet, void *state)
{
	(void)state;
	const struct replay *replay = sheet->analysis->replay;
	size_t count = replay->process_count, printed = 0;
	if (!count)
		return;
	sheet_heading(sheet, "Processes");
	sheet_line(sheet, "  %7s %8s %8s %8s  %-8s %s", "PID", "START", "LIFE", "CPU", "STATUS",
		   "COMMAND");
	struct node *nodes = make_tree(replay, sheet_rows(sheet, count));
	int depth = 0;
	for (size_t next = nodes[count].first_child; next; printed++) {
		const struct process *at = replay->processes[next - 1];
		print_row(sheet, at, depth);
		if ((next = nodes[at->index].first_child)) {
			depth++;
			continue;
		}
		while (!(next = nodes[at->index].next_sibling) && (at = parent_of(at)))
			depth--;
	}
	free(nodes);
	if (printed < count)
		sheet_rest(sheet, sheet->row_limit + count - printed);
}

static void print_json(struct sheet *sheet, void *state)
{
	(void)state;
	const struct analysis *analysis = sheet->analysis;
	const struct replay *replay = analysis->replay;
	sheet_list_begin(sheet, "processes");
	for (size_t i = 0; i < replay->process_count; i++) {
		const struct process *process = replay->processes[i];
		const struct process_totals *totals = totals_of_process(analysis, process);
		cJSON *item = cJSON_CreateObject();
		json_add_integer(item, "pid", process->pid);
		json_add_known(item, "parent_pid", process->parent ? process->parent->pid : -1);
		json_add_text(item, "host", process->loom);
		json_add_known(item, "rank", process->rank);
		json_add_unsigned(item, "run", totals->run);
		json_add_text(item, "path", process->image->path);
		json_add_text(item, "command", process->image->command);
		json_add_integer(item, "start_ns", process->start_ns - replay->start_ns);
		json_add_integer(item, "duration_ns", process->end_ns - process->start_ns);
		json_add_integer(item, "running_ns", totals->cpu_ns);
		json_add_unsigned(item, "threads", totals->thread_count);
		json_add_text(item, "status", process_ending_label(process).text);
		json_add_known(item, "exit_code", exit_code_of(process));
		json_add_known(item, "signal", signal_of(process) ? signal_of(process) : -1);
		sheet_item(sheet, item);
	}
	sheet_list_end(sheet);
	sheet_list_begin(sheet, "runs");
	for (const struct run *run = analysis->runs;
	     run && run < analysis->runs + analysis->run_count; run++) {
		cJSON *item = cJSON_CreateObject();
		json_add_integer(item, "pid", run->first->pid);
		json_add_text(item, "command", run->first->image->command);
		json_add_integer(item, "start_ns", run->start_ns - replay->start_ns);
		json_add_integer(item, "duration_ns", run->end_ns - run->start_ns);
		sheet_item(sheet, item);
	}
	sheet_list_end(sheet);
}

static void release(struct analysis *analysis, void *state)
{
	(void)state;
	free(analysis->runs);
}

const struct section processes_section = {
	.finish = finish, .print = print, .print_json = print_json, .release = release};
