#include "cli/analysis/words.h"

void json_add_place(cJSON *parent, const char *key, const struct place *place)
{
	if (!place) {
		cJSON_AddNullToObject(parent, key);
		return;
	}
	cJSON *object = cJSON_AddObjectToObject(parent, key);
	json_add_text(object, "text", place->text);
	json_add_text(object, "function", place->symbol);
	json_add_text(object, "file", place->source);
	json_add_known(object, "line", place->source ? place->line : -1);
	json_add_text(object, "module", place->module ? place->module->path : NULL);
}

void json_add_totals(cJSON *object, const struct totals *totals)
{
	json_add_integer(object, "lock_ns", totals->ns[ACTIVITY_LOCK]);
	json_add_integer(object, "waiting_ns", totals->ns[ACTIVITY_WAIT]);
	json_add_integer(object, "io_ns", totals->ns[ACTIVITY_IO]);
	json_add_integer(object, "sleep_ns", totals->ns[ACTIVITY_SLEEP]);
	json_add_unsigned(object, "calls", totals->calls);
	json_add_unsigned(object, "read_bytes", totals->read_bytes);
	json_add_unsigned(object, "written_bytes", totals->written_bytes);
}

void json_add_thread(cJSON *object, const struct thread *thread)
{
	json_add_known(object, "pid", thread ? thread->process->pid : -1);
	json_add_known(object, "tid", thread ? thread->tid : -1);
}

struct wording thread_label(const struct thread *thread)
{
	struct wording label;
	if (*thread->name)
		snprintf(label.text, sizeof label.text, "thread %d \"%.64s\"", thread->tid,
			 thread->name);
	else
		snprintf(label.text, sizeof label.text, "thread %d", thread->tid);
	return label;
}

struct human duration_cell(int64_t ns)
{
	return ns > 0 ? human_duration(ns) : (struct human){"-"};
}

const char *place_text(const struct place *place)
{
	return place ? place->text : "an unknown place";
}

double share_of(int64_t part, int64_t whole)
{
	return whole > 0 ? (double)part / (double)whole : 0;
}

int percent_of(int64_t part, int64_t whole)
{
	double share = share_of(part, whole);
	return share >= 1 ? 100 : share <= 0 ? 0 : (int)(100 * share + 0.5);
}
