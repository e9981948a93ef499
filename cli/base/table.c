#include "cli/base/table.h"
#include "base/hash.h"
#include "cli/base/memory.h"

struct key {
	uint64_t number;
	/* NULL for a number key. */
	const void *bytes;
	size_t size;
};

static inline uint64_t mix(uint64_t value)
{
	__uint128_t product = (__uint128_t)value * HASH_FACTOR;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static struct key byte_key(const void *bytes, size_t size)
{
	uint64_t hash = size, word;
	size_t done = 0;
	for (; size - done >= sizeof word; done += sizeof word) {
		memcpy(&word, (const char *)bytes + done, sizeof word);
		hash = mix(hash ^ word) + 1;
	}
	for (word = 0; done < size; done++)
		word = word << 8 | ((const uint8_t *)bytes)[done];
	return (struct key){mix(hash ^ word), size ? bytes : "", size};
}

static inline size_t home_of(const struct table *table, uint64_t number)
{
	return mix(mix(number)) & (table->bucket_count - 1);
}

/* The key's bucket, or the empty one where it belongs. */
static inline uint32_t *find_bucket(const struct table *table, struct key key)
{
	for (size_t at = home_of(table, key.number);; at = (at + 1) & (table->bucket_count - 1)) {
		uint32_t *bucket = &table->buckets[at];
		if (!*bucket)
			return bucket;
		const struct table_entry *entry = &table->entries[*bucket - 1];
		if (entry->number == key.number &&
		    (!key.bytes ||
		     (entry->key_size == key.size && !memcmp(entry->key, key.bytes, key.size))))
			return bucket;
	}
}

static uint32_t *bucket_of_entry(const struct table *table, const struct table_entry *entry)
{
	return find_bucket(table, (struct key){entry->number, entry->key, entry->key_size});
}

static void grow(struct table *table)
{
	if (table->count >= UINT32_MAX / 2)
		die(NULL, "the trace holds too many distinct items");
	free(table->buckets);
	table->bucket_count = table->bucket_count ? table->bucket_count * 2 : 4;
	table->buckets = allocate_array(table->bucket_count, sizeof *table->buckets);
	table->entries =
		reallocate_array(table->entries, table->bucket_count / 2, sizeof *table->entries);
	for (size_t i = 0; i < table->count; i++)
		*bucket_of_entry(table, &table->entries[i]) = (uint32_t)i + 1;
}

static inline void *get(const struct table *table, struct key key)
{
	uint32_t position = table->count ? *find_bucket(table, key) : 0;
	return position ? table->entries[position - 1].value : NULL;
}

static inline void **slot_of(struct table *table, struct key key)
{
	if (table->count >= table->bucket_count / 2)
		grow(table);
	uint32_t *bucket = find_bucket(table, key);
	if (!*bucket) {
		table->entries[table->count++] = (struct table_entry){
			key.number, key.bytes ? copy_bytes(key.bytes, key.size) : NULL, key.size,
			NULL};
		*bucket = (uint32_t)table->count;
	}
	return &table->entries[*bucket - 1].value;
}

/* Moves later buckets back, so that no search stops early at the hole. */
static void empty_bucket(struct table *table, size_t hole)
{
	size_t mask = table->bucket_count - 1;
	for (size_t at = (hole + 1) & mask; table->buckets[at]; at = (at + 1) & mask) {
		size_t home = home_of(table, table->entries[table->buckets[at] - 1].number);
		if (((at - home) & mask) >= ((at - hole) & mask)) {
			table->buckets[hole] = table->buckets[at];
			hole = at;
		}
	}
	table->buckets[hole] = 0;
}

static void *take(struct table *table, struct key key)
{
	uint32_t *bucket = table->count ? find_bucket(table, key) : NULL;
	if (!bucket || !*bucket)
		return NULL;
	uint32_t position = *bucket;
	struct table_entry removed = table->entries[position - 1];
	empty_bucket(table, (size_t)(bucket - table->buckets));
	const struct table_entry *last = &table->entries[--table->count];
	if (position - 1 != table->count) {
		*bucket_of_entry(table, last) = position;
		table->entries[position - 1] = *last;
	}
	free(removed.key);
	return removed.value;
}

static void *filled(void **slot, size_t object_size)
{
	if (!*slot)
		*slot = allocate(object_size);
	return *slot;
}

void *table_get(const struct table *table, uint64_t key)
{
	return get(table, (struct key){.number = key});
}

void *table_get_bytes(const struct table *table, const void *key, size_t size)
{
	return get(table, byte_key(key, size));
}

void **table_slot(struct table *table, uint64_t key)
{
	return slot_of(table, (struct key){.number = key});
}

void **table_slot_bytes(struct table *table, const void *key, size_t size)
{
	return slot_of(table, byte_key(key, size));
}

void *table_object(struct table *table, uint64_t key, size_t object_size)
{
	return filled(table_slot(table, key), object_size);
}

void *table_object_bytes(struct table *table, const void *key, size_t size, size_t object_size)
{
	return filled(table_slot_bytes(table, key, size), object_size);
}

static size_t numbered(const struct table *table, void **slot, bool *is_new)
{
	if (is_new)
		*is_new = !*slot;
	if (!*slot)
		*slot = (void *)table->count;
	return (uintptr_t)*slot;
}

size_t table_id(struct table *table, uint64_t key, bool *is_new)
{
	return numbered(table, table_slot(table, key), is_new);
}

size_t table_id_bytes(struct table *table, const void *key, size_t size, bool *is_new)
{
	return numbered(table, table_slot_bytes(table, key, size), is_new);
}

char *table_last_key(const struct table *table)
{
	return table->entries[table->count - 1].key;
}

char *table_intern(struct table *table, const void *bytes, size_t size)
{
	void **slot = table_slot_bytes(table, bytes, size);
	if (!*slot)
		*slot = table_last_key(table);
	return *slot;
}

void *table_remove(struct table *table, uint64_t key)
{
	return take(table, (struct key){.number = key});
}

void *table_remove_bytes(struct table *table, const void *key, size_t size)
{
	return take(table, byte_key(key, size));
}

void *table_sorted_values(const struct table *table, int (*compare)(const void *, const void *))
{
	void **values = allocate_array(table->count + 1, sizeof *values);
	for (size_t i = 0; i < table->count; i++)
		values[i] = table->entries[i].value;
	ARRAY_SORT(values, table->count, compare);
	return values;
}

void table_clear(struct table *table, void (*free_value)(void *))
{
	for (size_t i = 0; i < table->count; i++) {
		free(table->entries[i].key);
		if (free_value)
			free_value(table->entries[i].value);
	}
	free(table->entries);
	free(table->buckets);
	*table = (struct table){0};
}
