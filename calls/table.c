#include "calls/table.h"

#include <string.h>

const struct call_info call_table[CALL_ID_LIMIT] = {
#define ROW(id, name, group, effect, is_lock) \
	[id] = {#name, GROUP_##group, EFFECT_##effect, is_lock},
#include "calls/rows.def"
};

const char call_mpi_events[MPI_CALL_LIMIT][3] = {
#define MPI(id, name, effect, kind, event, letters) [(id)-FIRST_MPI_CALL] = {event},
#define MPI_LARGE MPI
#include "calls/mpi.def"
};

const char *const call_group_names[GROUP_COUNT] = {
	[GROUP_THREAD] = "thread", [GROUP_SYNC] = "sync",   [GROUP_LOCKS] = "locks",
	[GROUP_IO] = "io",	   [GROUP_FILE] = "file",   [GROUP_NET] = "net",
	[GROUP_POLL] = "poll",	   [GROUP_SLEEP] = "sleep", [GROUP_PROC] = "proc",
	[GROUP_MEM] = "mem",	   [GROUP_MPI] = "mpi",	    [GROUP_OMP] = "omp",
};

/* Not tolower(): this also runs in a traced process before libc has a locale. */
static int fold(char letter)
{
	return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool same_name(const char *known, const char *name, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (!known[i] || fold(known[i]) != fold(name[i]))
			return false;
	return length > 0 && !known[length];
}

int call_find(const char *name, size_t length)
{
	int found = -1;
	for (int id = 0; id < CALL_ID_LIMIT; id++) {
		if (!same_name(call_table[id].name, name, length))
			continue;
		/* _exit and _Exit differ in case alone. */
		if (found < 0 || memcmp(call_table[id].name, name, length) == 0)
			found = id;
	}
	return found;
}

int call_group_find(const char *name, size_t length)
{
	for (int group = 0; group < GROUP_COUNT; group++)
		if (same_name(call_group_names[group], name, length))
			return group;
	return -1;
}

/* Whether one insertion, deletion, change or swap turns `name` into `known`. */
static bool one_slip_apart(const char *known, const char *name, size_t length)
{
	size_t known_length = strlen(known);
	for (; length && known_length && fold(*known) == fold(*name); length--, known_length--)
		known++, name++;
	while (length && known_length && fold(known[known_length - 1]) == fold(name[length - 1]))
		length--, known_length--;
	if (length == 2 && known_length == 2)
		return fold(known[0]) == fold(name[1]) && fold(known[1]) == fold(name[0]);
	return length <= 1 && known_length <= 1;
}

const char *call_suggest(const char *name, size_t length)
{
	for (int group = 0; group < GROUP_COUNT; group++)
		if (one_slip_apart(call_group_names[group], name, length))
			return call_group_names[group];
	for (int id = 0; id < CALL_ID_LIMIT; id++)
		if (call_table[id].name[0] && one_slip_apart(call_table[id].name, name, length))
			return call_table[id].name;
	return NULL;
}

bool call_in_group(int id, enum call_group group)
{
	const struct call_info *call = &call_table[id];
	return call->name[0] && (call->group == group || (group == GROUP_LOCKS && call->is_lock));
}
