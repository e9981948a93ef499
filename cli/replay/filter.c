#include "cli/replay/filter.h"
#include "base/pattern.h"
#include "cli/base/memory.h"
#include "cli/base/table.h"
#include "cli/trace/models/models.h"

enum verdict { UNDECIDED, SELECTED, LEFT_OUT };

/* Holds for as long as the thread keeps its name and program. */
struct thread_verdict {
	const char *name, *program;
	bool is_selected;
};

/* Appends the comma-separated words, without the spaces around them. */
static void split_words(const char *list, char ***words, size_t *count)
{
	size_t old_count = *count;
	for (const char *at = list; *(at += strspn(at, ", \t")); at += strcspn(at, ","))
		ARRAY_APPEND(*words, *count, copy_trimmed(at, strcspn(at, ",")));
	if (*count == old_count)
		usage_error("the list '%s' names nothing", list);
}

static void add_to_list(struct filter_list *list, const char *argument)
{
	char **words = NULL;
	size_t count = 0;
	split_words(argument, &words, &count);
	for (size_t i = 0; i < count; i++) {
		if (words[i][strspn(words[i], "0123456789")]) {
			ARRAY_APPEND(list->patterns, list->pattern_count, words[i]);
			continue;
		}
		ARRAY_APPEND(list->ids, list->id_count, option_id(words[i]));
		free(words[i]);
	}
	free(words);
}

bool filter_option(struct filter *filter, int option, const char *argument)
{
	switch (option) {
	case FILTER_PID:
		add_to_list(&filter->processes, argument);
		break;
	case FILTER_TID:
		add_to_list(&filter->threads, argument);
		break;
	case FILTER_CALLS:
		if (!call_list_next(&(struct call_list){.rest = argument}, &(struct call_word){0}))
			usage_error("the list '%s' names nothing", argument);
		ARRAY_APPEND(filter->call_lists, filter->call_list_count, argument);
		filter->selects_calls = true;
		break;
	case FILTER_FROM:
		filter->from_ns = option_duration_ns(argument);
		filter->has_from = true;
		break;
	case FILTER_TO:
		filter->to_ns = option_duration_ns(argument);
		filter->has_to = true;
		break;
	case FILTER_MIN_DURATION:
		filter->min_duration_ns = option_duration_ns(argument);
		filter->selects_calls = true;
		break;
	case FILTER_FAILED:
		filter->failed_only = filter->selects_calls = true;
		break;
	default:
		return false;
	}
	if (filter->has_from && filter->has_to && filter->from_ns > filter->to_ns)
		usage_error("--from is later than --to");
	filter->is_active = true;
	return true;
}

static bool names_mark(const struct call_word *word, const struct mark_type *type)
{
	if (!type->title)
		return false;
	TABLE_FOR_EACH (label, type->labels)
		if (call_word_matches(word, label->value))
			return true;
	return call_word_matches(word, type->title);
}

static bool names_other_call(const struct call_word *word, const void *context)
{
	const struct trace *trace = context;
	for (size_t i = 0; i < event_table_size; i++)
		if ((event_table[i].mcv & 0xff) == 'M' &&
		    call_word_matches(word, event_table[i].text))
			return true;
	for (int type = 0; type < MARK_TYPE_LIMIT; type++)
		if (names_mark(word, &trace->mark_types[type]))
			return true;
	return false;
}

static int refuse_word(const struct call_word *word)
{
	const char *suggestion = call_word_suggest(word);
	if (suggestion)
		return fail("--calls", "unknown name '%.*s'; did you mean '%s'?", (int)word->length,
			    word->text, suggestion);
	return fail("--calls", "'%.*s' is no call, group or mark of this trace", (int)word->length,
		    word->text);
}

int filter_start(struct filter *filter, const struct trace *trace)
{
	filter->origin_ns = trace->start_ns;
	for (size_t i = 0; i < filter->call_list_count; i++) {
		struct call_list list = {filter->call_lists[i], .is_other_name = names_other_call,
					 .context = trace};
		for (struct call_word word; call_list_next(&list, &word);) {
			if (!call_word_is_known(&word) && !names_other_call(&word, trace))
				return refuse_word(&word);
			ARRAY_APPEND(filter->call_words, filter->call_word_count, word);
		}
	}
	return 0;
}

static void free_words(char **words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(words[i]);
	free(words);
}

void filter_free(struct filter *filter)
{
	free_words(filter->processes.patterns, filter->processes.pattern_count);
	free_words(filter->threads.patterns, filter->threads.pattern_count);
	free(filter->call_lists);
	free(filter->call_words);
	free(filter->processes.ids);
	free(filter->threads.ids);
	free(filter->verdicts);
	free(filter->thread_verdicts);
}

static bool list_selects(const struct filter_list *list, int id, const char *name)
{
	for (size_t i = 0; i < list->id_count; i++)
		if (list->ids[i] == id)
			return true;
	for (size_t i = 0; name && i < list->pattern_count; i++)
		if (pattern_matches(list->patterns[i], strlen(list->patterns[i]), name))
			return true;
	return !list->id_count && !list->pattern_count;
}

bool filter_thread(const struct filter *filter, const struct thread *thread)
{
	return list_selects(&filter->processes, thread->process->pid,
			    thread->process->image->program) &&
	       list_selects(&filter->threads, thread->tid, thread->name);
}

bool filter_stream(const struct filter *filter, const struct stream *stream)
{
	return list_selects(&filter->processes,
			    stream->format ? stream->pid % ALIAS_STEP : stream->pid, NULL) &&
	       list_selects(&filter->threads,
			    stream->format ? stream->tid % ALIAS_STEP : stream->tid, NULL);
}

bool filter_span(const struct filter *filter, int64_t start_ns, int64_t end_ns)
{
	return (!filter->has_from || end_ns - filter->origin_ns >= filter->from_ns) &&
	       (!filter->has_to || start_ns - filter->origin_ns <= filter->to_ns);
}

static bool word_has(const struct call_word *word, const struct call *call)
{
	if (call->id)
		return call_word_has(word, call->id);
	bool is_of_mpi_model = call->mark_type < 0;
	return word->kind == WORD_ALL || call_word_matches(word, call->name) ||
	       (is_of_mpi_model && (word->kind == WORD_DEFAULT ||
				    (word->kind == WORD_GROUP && word->group == GROUP_MPI)));
}

bool filter_call_name(struct filter *filter, const struct call *call)
{
	if (filter->call_word_count == 0)
		return true;
	unsigned char *verdict =
		ARRAY_AT(filter->verdicts, filter->verdict_count, call->name_index);
	if (*verdict == UNDECIDED) {
		/* A list that starts by leaving something out starts from all. */
		bool is_selected = filter->call_words[0].sign == '-';
		for (size_t i = 0; i < filter->call_word_count; i++) {
			const struct call_word *word = &filter->call_words[i];
			is_selected = call_word_apply(word, word_has(word, call), is_selected);
		}
		*verdict = is_selected ? SELECTED : LEFT_OUT;
	}
	return *verdict == SELECTED;
}

static bool selects_caller(struct filter *filter, const struct thread *thread)
{
	struct thread_verdict *verdict =
		ARRAY_AT(filter->thread_verdicts, filter->thread_verdict_count, thread->index);
	const char *program = thread->process->image->program;
	if (verdict->name != thread->name || verdict->program != program)
		*verdict = (struct thread_verdict){thread->name, program,
						   filter_thread(filter, thread)};
	return verdict->is_selected;
}

bool filter_call(struct filter *filter, const struct call *call)
{
	return !filter->is_active ||
	       (filter_call_name(filter, call) && (call->error || !filter->failed_only) &&
		call->end_ns - call->start_ns >= filter->min_duration_ns &&
		filter_span(filter, call->start_ns, call->end_ns) &&
		selects_caller(filter, call->thread));
}
