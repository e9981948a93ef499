/* One timeline for all inputs. A clock-offsets.txt aligns the hosts that it
 * lists, to microseconds; wall time aligns the rest, as well as the hosts agree on it. */
#include "cli/base/memory.h"
#include "cli/commands/merge/merge.h"
#include "cli/trace/offsets.h"
#include "writer/format/loom.h"

#include <ctype.h>

#define SECOND_NS INT64_C(1000000000)
/* Keeps all sums of a damaged trace's numbers within 64 bits. */
#define CLOCK_LIMIT_NS (INT64_C(1) << 61)

static int64_t bounded(__int128 ns)
{
	return ns > CLOCK_LIMIT_NS ? CLOCK_LIMIT_NS : ns < -CLOCK_LIMIT_NS ? -CLOCK_LIMIT_NS : ns;
}

/* Our readers ignore the letter case of hosts. */
static char *lower_case(const char *host)
{
	char *lower = copy_string(host);
	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return lower;
}

static bool is_same_clock(const struct host_clock *a, const struct host_clock *b)
{
	if (strcmp(a->host, b->host) != 0)
		return false;
	/* Wall time drifts against a clock, but a suspension or a time namespace moves it. */
	return !a->wall_ns || !b->wall_ns ||
	       (strcmp(a->boot_id, b->boot_id) == 0 && llabs(a->wall_ns - b->wall_ns) < SECOND_NS);
}

static struct host_clock *clock_of(struct merge *merge, const struct stream *stream,
				   const char *boot_id)
{
	struct host_clock own = {.host = copy_bytes(stream->loom, loom_host_length(stream->loom)),
				 .boot_id = copy_string(boot_id),
				 .wall_ns = stream->wall_offset_ns
						    ? bounded((__int128)stream->wall_offset_ns +
							      stream->clock_offset_ns)
						    : 0,
				 .first_ns = INT64_MAX};
	for (size_t i = 0; i < merge->clock_count; i++) {
		if (is_same_clock(merge->clocks[i], &own)) {
			free(own.host);
			free(own.boot_id);
			return merge->clocks[i];
		}
	}
	ARRAY_APPEND(merge->clocks, merge->clock_count, copy_bytes(&own, sizeof own));
	return merge->clocks[merge->clock_count - 1];
}

static void gather_clocks(struct merge *merge, struct input *input)
{
	for (size_t i = 0; i < input->trace->stream_count; i++) {
		const struct stream *stream = &input->trace->streams[i];
		if (!stream->loom)
			continue;
		void **slot = table_slot_bytes(&input->clocks, stream->loom,
					       loom_host_length(stream->loom));
		if (!*slot)
			*slot = clock_of(merge, stream, input->streams[i].boot_id);
		struct host_clock *clock = input->streams[i].clock = *slot;
		int64_t raw_ns = bounded((__int128)stream->first_ns - stream->clock_offset_ns);
		if (stream->first_ns != INT64_MIN && raw_ns < clock->first_ns)
			clock->first_ns = raw_ns;
	}
}

/* One host may hold the table of the whole job, or each a copy. A host that its
 * own trace's table leaves out has the offset 0 in it. */
static void find_table(const struct merge *merge, struct host_clock *clock)
{
	const int64_t *row = NULL;
	for (size_t i = 0; i < merge->input_count && !row; i++) {
		const struct input *input = &merge->inputs[i];
		const void *own = table_get_bytes(&input->clocks, clock->host, strlen(clock->host));
		if (own && own != clock)
			continue;
		row = offsets_find(input->trace, clock->host);
		if (row || (own && offsets_count(input->trace) && !clock->table))
			clock->table = input;
	}
	clock->offset_ns = row ? bounded(*row) : 0;
}

/* A row for a host of no input may be misspelt. */
static void warn_of_unused_rows(const struct merge *merge, struct trace *trace)
{
	for (size_t i = 0; i < merge->clock_count; i++)
		offsets_of_loom(trace, merge->clocks[i]->host);
	offsets_warn_of_unused(trace);
}

/* Wall time less the corrected clock, of the hosts in one table; 0 if unknown. */
static int64_t wall_base_ns(const struct merge *merge, const struct host_clock *clock)
{
	for (size_t i = 0; i < merge->clock_count; i++) {
		const struct host_clock *other = merge->clocks[i];
		if (other->wall_ns &&
		    (clock->table ? other->table == clock->table : other == clock))
			return other->wall_ns - other->offset_ns;
	}
	return 0;
}

static void align_by_wall_time(struct merge *merge)
{
	int64_t *bases_ns = allocate_array(merge->clock_count, sizeof *bases_ns), reference_ns = 0;
	const struct host_clock *reference = NULL;
	for (size_t i = 0; i < merge->clock_count; i++) {
		bases_ns[i] = wall_base_ns(merge, merge->clocks[i]);
		if (!reference || (!reference_ns && bases_ns[i])) {
			reference = merge->clocks[i];
			reference_ns = bases_ns[i];
		}
	}
	for (size_t i = 0; i < merge->clock_count; i++) {
		struct host_clock *clock = merge->clocks[i];
		if (bases_ns[i])
			clock->offset_ns =
				bounded((__int128)clock->offset_ns + bases_ns[i] - reference_ns);
		else if (clock != reference && (!clock->table || clock->table != reference->table))
			warning(NULL,
				"nothing ties the clock of host '%s' to that of '%s', so their "
				"times cannot be compared",
				clock->host, reference->host);
	}
	free(bases_ns);
}

static void name_hosts(struct merge *merge)
{
	/* Each name belongs to the first clock that has it. */
	struct table owners = {0};
	for (size_t i = 0; i < merge->clock_count; i++) {
		char *key = lower_case(merge->clocks[i]->host);
		void **owner = table_slot_bytes(&owners, key, strlen(key));
		if (!*owner)
			*owner = merge->clocks[i]->new_host = copy_string(merge->clocks[i]->host);
		free(key);
	}
	for (size_t i = 0; i < merge->clock_count; i++) {
		struct host_clock *clock = merge->clocks[i];
		for (int number = 2; !clock->new_host; number++) {
			char *name = format_string("%s-%d", clock->host, number);
			char *key = lower_case(name);
			void **owner = table_slot_bytes(&owners, key, strlen(key));
			if (!*owner) {
				*owner = clock->new_host = copy_string(name);
				notice(NULL, "host '%s' comes with another clock too, now as '%s'",
				       clock->host, name);
			}
			free(key);
			free(name);
		}
	}
	table_clear(&owners, NULL);
}

/* The emulator reads an offset as a double, so only those are written. */
static int64_t lift_clocks(struct merge *merge, int64_t lift_ns)
{
	int64_t start_ns = INT64_MAX;
	for (size_t i = 0; i < merge->clock_count; i++) {
		struct host_clock *clock = merge->clocks[i];
		clock->offset_ns = (int64_t)(double)(clock->offset_ns + lift_ns);
		if (clock->first_ns != INT64_MAX && clock->first_ns + clock->offset_ns < start_ns)
			start_ns = clock->first_ns + clock->offset_ns;
	}
	return start_ns;
}

void clocks_find(struct merge *merge, bool aligns)
{
	for (size_t i = 0; i < merge->input_count; i++)
		gather_clocks(merge, &merge->inputs[i]);
	for (size_t i = 0; i < merge->clock_count; i++)
		find_table(merge, merge->clocks[i]);
	for (size_t i = 0; i < merge->input_count; i++)
		warn_of_unused_rows(merge, merge->inputs[i].trace);
	if (aligns)
		align_by_wall_time(merge);
	name_hosts(merge);
	merge->start_ns = lift_clocks(merge, 0);
	/* One trace may be older than another host's boot, and no clock may be negative. */
	if (merge->start_ns < 0)
		merge->start_ns = lift_clocks(merge, bounded(SECOND_NS - merge->start_ns));
}

void clocks_write(const struct merge *merge, struct destination *destination)
{
	struct offsets_row *rows = allocate_array(merge->clock_count, sizeof *rows);
	bool is_needed = false;
	for (size_t i = 0; i < merge->clock_count; i++) {
		rows[i] = (struct offsets_row){merge->clocks[i]->new_host,
					       merge->clocks[i]->offset_ns};
		is_needed |= rows[i].offset_ns != 0;
	}
	if (is_needed && offsets_save(destination->staging, rows, merge->clock_count) < 0)
		exit(EXIT_TROUBLE);
	free(rows);
}

void clocks_free(struct merge *merge)
{
	for (size_t i = 0; i < merge->clock_count; i++) {
		free(merge->clocks[i]->host);
		free(merge->clocks[i]->new_host);
		free(merge->clocks[i]->boot_id);
		free(merge->clocks[i]);
	}
	free(merge->clocks);
}
