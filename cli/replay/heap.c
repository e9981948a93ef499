#include "cli/replay/heap.h"

#include "cli/replay/state.h"

enum { LEVEL_LIMIT = 2048 };
/* A holding has grown if it rose so often, over this fraction of the heap's life. */
enum { LEAST_RISES = 8, RISING_FRACTION = 4 };

/* More is damage, and would overflow sums. */
#define BYTES_LIMIT (INT64_C(1) << 47)

const char *const heap_moment_names[] = {"peak", "leaked", NULL};

static int64_t bytes_in(const struct fields *fields, enum field field)
{
	return MIN(MAX(fields_number(fields, field, 0), 0), BYTES_LIMIT);
}

void memory_take_record(struct process *process, const struct fields *fields)
{
	struct image *image = process->image;
	image->peak_rss_bytes = MAX(image->peak_rss_bytes, bytes_in(fields, FIELD_PEAK_BYTES));
	image->has_final_peak =
		fields_has(fields, FIELD_PEAK_BYTES) && !fields_has(fields, FIELD_CAUSE);
	process->page_faults = MAX(process->page_faults, bytes_in(fields, FIELD_COUNT));
	process->major_faults = MAX(process->major_faults, bytes_in(fields, FIELD_EVENTS));
}

int64_t process_peak_rss_bytes(const struct process *process)
{
	int64_t peak_bytes = process->image->peak_rss_bytes;
	for (const struct image *image = process->image->previous; image; image = image->previous)
		if (image->birth != BIRTH_FORK)
			peak_bytes = MAX(peak_bytes, image->peak_rss_bytes);
	return peak_bytes ?: -1;
}

static struct heap *heap_of(struct image *image)
{
	if (!image->heap) {
		image->heap = allocate(sizeof *image->heap);
		image->heap->image = image;
	}
	return image->heap;
}

static struct site site_of_stack(struct replay_state *state, struct image *image, uint64_t id)
{
	return (struct site){image, .stack = id ? image_stack(state, image, (int64_t)id) : NULL,
			     .module_count = (uint32_t)image->module_count};
}

static void append_level(struct heap *heap, struct heap_level level)
{
	struct heap_level *last = heap->level_count ? &heap->levels[heap->level_count - 1] : NULL;
	if (last && level.clock_ns - last->clock_ns <= heap->resolution_ns)
		*last = (struct heap_level){
			last->clock_ns, MIN(last->least_bytes, level.least_bytes),
			MAX(last->most_bytes, level.most_bytes), level.last_bytes};
	else
		ARRAY_APPEND(heap->levels, heap->level_count, level);
}

static void thin_levels(struct heap *heap)
{
	struct heap_level *old = heap->levels;
	size_t count = heap->level_count;
	heap->resolution_ns = (old[count - 1].clock_ns - old->clock_ns) / (LEVEL_LIMIT / 2);
	heap->levels = NULL;
	heap->level_count = 0;
	for (size_t i = 0; i < count; i++)
		append_level(heap, old[i]);
	free(old);
}

static void take_holding(struct replay_state *state, struct image *image, const uint64_t values[3],
			 int64_t peak_bytes, int64_t clock_ns)
{
	struct holding *holding = table_object(&image->heap->holdings, values[0], sizeof *holding);
	holding->bytes = (int64_t)MIN(values[1], BYTES_LIMIT);
	holding->bytes_at_peak = (int64_t)MIN(values[2], BYTES_LIMIT);
	holding->peak_bytes = peak_bytes;
	if (!holding->site.image) {
		holding->site = site_of_stack(state, image, values[0]);
		holding->first_rise_ns = clock_ns;
	}
	if (holding->bytes <= holding->most_bytes)
		return;
	holding->rise_count++;
	holding->last_rise_ns = clock_ns;
	holding->most_bytes = holding->bytes;
}

void heap_take_record(struct replay_state *state, struct image *image, int64_t clock_ns)
{
	const struct fields *fields = &state->fields;
	struct heap *heap = heap_of(image);
	int64_t peak_bytes = bytes_in(fields, FIELD_PEAK_BYTES);
	int64_t most_bytes = heap->bytes = bytes_in(fields, FIELD_BYTES);
	if (peak_bytes > heap->peak_bytes) {
		most_bytes = heap->peak_bytes = peak_bytes;
		heap->peak_ns = clock_ns;
	}
	heap->block_peak_bytes = MAX(heap->block_peak_bytes, bytes_in(fields, FIELD_SIZE));
	append_level(heap, (struct heap_level){clock_ns, heap->bytes, most_bytes, heap->bytes});
	if (heap->level_count >= LEVEL_LIMIT)
		thin_levels(heap);

	struct text list = fields_text(fields, FIELD_HOLDINGS);
	const uint8_t *at = (const uint8_t *)list.bytes, *end = at + list.size;
	while (at && at < end) {
		uint64_t values[3];
		for (size_t i = 0; at && i < COUNT_OF(values); i++)
			at = varint_get(at, end, &values[i]);
		if (at)
			take_holding(state, image, values, peak_bytes, clock_ns);
	}
}

void heap_take_note(struct replay_state *state, struct image *image)
{
	const struct fields *fields = &state->fields;
	struct heap *heap = heap_of(image);
	int64_t cause = fields_number(fields, FIELD_CAUSE, 0);
	heap->is_exact |= cause == HEAP_NOTE_EXACT;
	heap->has_own_allocator |= cause == HEAP_NOTE_OWN_ALLOCATOR;
	heap->is_incomplete |= cause == HEAP_NOTE_INCOMPLETE;
	if (cause != HEAP_NOTE_REFUSED)
		return;
	heap->refused_bytes = MAX(fields_number(fields, FIELD_SIZE, 0), 0);
	heap->refused_site =
		site_of_stack(state, image, (uint64_t)fields_number(fields, FIELD_STACK, 0));
}

void heap_free(struct heap *heap)
{
	if (!heap)
		return;
	table_clear(&heap->holdings, free);
	free(heap->levels);
	free(heap);
}

static bool was_discarded(const struct heap *heap)
{
	const struct process *process = heap->image->process;
	return heap->image != process->image || process->ending == ENDING_EXEC;
}

int64_t heap_leaked_bytes(const struct heap *heap)
{
	return was_discarded(heap) ? 0 : heap->bytes;
}

int64_t holding_bytes(const struct heap *heap, const struct holding *holding,
		      enum heap_moment moment)
{
	if (moment == HEAP_AT_END)
		return was_discarded(heap) ? 0 : holding->bytes;
	return holding->peak_bytes == heap->peak_bytes ? holding->bytes_at_peak : holding->bytes;
}

int64_t holding_grown_bytes(const struct heap *heap, const struct holding *holding,
			    int64_t since_ns)
{
	since_ns = MAX(since_ns, heap->levels->clock_ns);
	int64_t life_ns = heap->levels[heap->level_count - 1].clock_ns - since_ns;
	bool has_grown = holding->rise_count >= LEAST_RISES &&
			 holding->bytes >= holding->most_bytes / 2 &&
			 holding->last_rise_ns - MAX(holding->first_rise_ns, since_ns) >=
				 life_ns / RISING_FRACTION;
	return has_grown ? holding_bytes(heap, holding, HEAP_AT_END) : 0;
}

bool heap_has_gaps(const struct heap *heap)
{
	uint64_t sum = 0;
	TABLE_FOR_EACH (entry, &heap->holdings)
		sum += (uint64_t)((const struct holding *)entry->value)->bytes;
	return sum != (uint64_t)heap->bytes;
}

int64_t heap_end_ns(const struct heap *heap)
{
	const struct process *process = heap->image->process;
	int64_t end_ns = process->end_ns;
	for (const struct image *later = process->image; later != heap->image;
	     later = later->previous)
		end_ns = later->start_ns;
	return end_ns;
}

const struct heap *heap_next(const struct replay *replay, const struct heap *heap)
{
	const struct image *image = heap ? heap->image->previous : NULL;
	for (size_t next = heap ? heap->image->process->index + 1 : 0;;
	     image = replay->processes[next++]->image) {
		for (; image; image = image->previous)
			if (image->heap)
				return image->heap;
		if (next >= replay->process_count)
			return NULL;
	}
}
