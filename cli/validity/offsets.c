/* clock-offsets.txt as the emulator reads it, which forgives less than our readers do. */
#include "cli/base/input.h"
#include "cli/base/memory.h"
#include "cli/validity/metadata_file.h"
#include "cli/validity/system.h"
#include "writer/format/loom.h"

#include <errno.h>
#include <stdio.h>

/* The emulator reads lines in pieces of this size. */
enum { LINE_LIMIT = 1023 };

/* Takes the next piece off the text. Returns false at the end. */
static bool take_piece(const char **text, const char *end, char *piece)
{
	size_t size = end - *text < LINE_LIMIT ? (size_t)(end - *text) : LINE_LIMIT;
	const char *newline = memchr(*text, '\n', size);
	size = newline ? (size_t)(newline + 1 - *text) : size;
	*(char *)mempcpy(piece, *text, size) = '\0';
	*text += size;
	return size > 0;
}

static bool add_row(struct table *hosts, const char *line, size_t number, struct fault *fault)
{
	char host[LINE_LIMIT + 1];
	long long rank;
	double median, mean, deviation;
	if (sscanf(line, "%lld%s%lf%lf%lf", &rank, host, &median, &mean, &deviation) != 5 ||
	    !(median > -0x1p63 && median < 0x1p63))
		return refuse(
			fault, RULE_CLOCK_OFFSETS,
			"line %zu is not 'rank hostname median mean deviation' with a whole rank",
			number);
	void **slot = table_slot_bytes(hosts, host, strlen(host));
	if (*slot)
		return refuse(fault, RULE_CLOCK_OFFSETS, "line %zu repeats host '%s'", number,
			      host);
	*slot = copy_bytes(&(int64_t){(int64_t)median}, sizeof(int64_t));
	return true;
}

static bool parse_rows(struct table *hosts, const char *text, const char *end, size_t *last_line,
		       struct fault *fault)
{
	static const char blanks[] = " \t\r\n\v\f";
	char line[LINE_LIMIT + 1];
	take_piece(&text, end, line);
	for (size_t number = 1;
	     number += strchr(line, '\n') != NULL, take_piece(&text, end, line);) {
		if (*line == '\n')
			continue;
		if (line[strspn(line, blanks)]) {
			if (!add_row(hosts, line, number, fault))
				return false;
			continue;
		}
		if (text[strspn(text, blanks)])
			*last_line = number;
		break;
	}
	return hosts->count || refuse(fault, RULE_CLOCK_OFFSETS, "the table has no rows");
}

static bool apply_rows(struct system *system, const struct table *hosts, struct fault *fault)
{
	struct table used = {0};
	TABLE_FOR_EACH (entry, &system->looms) {
		struct system_loom *loom = entry->value;
		size_t length = loom_host_length(loom->name);
		const int64_t *offset_ns = table_get_bytes(hosts, loom->name, length);
		loom->clock_offset_ns = offset_ns ? *offset_ns : 0;
		*table_slot_bytes(&used, loom->name, length) = loom;
	}
	bool holds = true;
	TABLE_FOR_EACH (entry, hosts) {
		if (holds && !table_get_bytes(&used, entry->key, entry->key_size))
			holds = refuse(fault, RULE_CLOCK_OFFSETS, "no loom is on host '%s'",
				       entry->key);
	}
	table_clear(&used, NULL);
	return holds;
}

int system_load_offsets(struct system *system, const char *path, size_t *last_line,
			struct fault *fault)
{
	char *text;
	size_t size;
	int result = input_read(path, TEXT_FILE_LIMIT, &text, &size);
	if (result < 0)
		return result == -ENOENT ? 0 : input_fail(path, result);
	struct table hosts = {0};
	if (parse_rows(&hosts, text, text + size, last_line, fault))
		apply_rows(system, &hosts, fault);
	table_clear(&hosts, free);
	free(text);
	return 0;
}
