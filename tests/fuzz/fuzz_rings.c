/* A killed process's trace, whose rings the input damages. A file of rings is
 * mostly room, so the input is a list of patches to the parts that matter. */
#include "cli/base/input.h"
#include "cli/base/memory.h"
#include "tests/fuzz/harness.h"
#include "writer/format/rings_file.h"
#include "writer/ring.h"

#include <ftw.h>

/* Made by tests/fuzz/run. */
#define TEMPLATE "../killed"

enum part {
	PART_HEADER,
	PART_RING,
	PART_NEWEST_EVENTS,
	PART_EVENTS,
	PART_KEPT,
	PART_END,
	PART_COUNT
};

struct __attribute__((packed)) patch {
	uint8_t part, ring, size;
	uint16_t offset;
	uint8_t bytes[8];
};

static const struct patch *patches;
static size_t patch_count;

static size_t offset_of(const struct patch *patch, const uint8_t *original, size_t size)
{
	uint64_t capacity = ((const struct rings_header *)original)->capacity;
	size_t count = (size - RINGS_HEADER_SIZE) / ring_size(capacity);
	size_t start = RINGS_HEADER_SIZE + patch->ring % count * ring_size(capacity);
	size_t events = start + offsetof(struct ring, bytes);
	uint64_t head = state_head(((const struct ring *)(original + start))->state);
	switch (patch->part % PART_COUNT) {
	case PART_HEADER:
		/* Not the path that follows: sealing must stay in the scratch directory. */
		return patch->offset %
		       (offsetof(struct rings_header, spill_path) - sizeof patch->bytes);
	case PART_RING:
		return start + patch->offset % offsetof(struct ring, bytes);
	case PART_NEWEST_EVENTS:
		return events + (head - patch->offset % 512) % capacity;
	case PART_EVENTS:
		return events + patch->offset % capacity;
	default:
		return events + capacity + patch->offset % 1024;
	}
}

static void put_rings(const char *path, const uint8_t *original, size_t size)
{
	uint8_t *damaged = copy_bytes(original, size);
	size_t kept_size = size;
	for (const struct patch *patch = patches; patch < patches + patch_count; patch++) {
		size_t offset = offset_of(patch, original, size);
		if (patch->part % PART_COUNT == PART_END)
			kept_size = size * patch->offset / UINT16_MAX;
		else
			memcpy(damaged + offset, patch->bytes,
			       1 + patch->size % sizeof patch->bytes);
	}
	put_file(path, damaged, kept_size);
	free(damaged);
}

static int copy_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	if (kind != FTW_F)
		return 0;
	char *bytes, *copy = format_string("trace%s", path + strlen(TEMPLATE));
	size_t size;
	PROMISE(input_read(path, SIZE_MAX / 2, &bytes, &size) == 0);
	if (strcmp(path + place->base, RINGS_NAME) == 0)
		put_rings(copy, (const uint8_t *)bytes, size);
	else
		put_file(copy, bytes, size);
	free(bytes);
	free(copy);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
	patches = (const struct patch *)input;
	patch_count = size / sizeof *patches;
	PROMISE(nftw(TEMPLATE, copy_entry, 8, FTW_PHYS) == 0);
	exercise_trace(input, size);
	return 0;
}
