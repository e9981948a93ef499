/* A hash table from keys to pointers. A zeroed struct is an empty table. One
 * table holds either number keys or byte keys; it copies the latter. The values
 * are the caller's. Entries stay in the order of insertion, until a removal
 * moves the last one into the gap:
 *
 *	struct total *total = table_object(&totals, address, sizeof *total);
 *	TABLE_FOR_EACH(entry, &totals) print(entry->number, entry->value); */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table_entry {
	/* The number key, or the hash of the byte key. */
	uint64_t number;
	/* With a NUL after it, and at one address for as long as the entry exists. */
	char *key;
	size_t key_size;
	void *value;
};

struct table {
	struct table_entry *entries;
	size_t count;
	/* Positions in `entries` plus one; `bucket_count` is 0 or a power of two. */
	uint32_t *buckets;
	size_t bucket_count;
};

/* NULL if absent. */
void *table_get(const struct table *table, uint64_t key);
void *table_get_bytes(const struct table *table, const void *key, size_t size);

/* Where the key's value lies, after adding the key with NULL if it is absent.
 * Valid until the table next changes. */
void **table_slot(struct table *table, uint64_t key);
void **table_slot_bytes(struct table *table, const void *key, size_t size);

/* The key's value, which on first use is allocated as `object_size` zero bytes. */
void *table_object(struct table *table, uint64_t key, size_t object_size);
void *table_object_bytes(struct table *table, const void *key, size_t size, size_t object_size);

/* For a table that numbers its keys from 1, in the order of first use: the key's number, which
 * is also its value. `is_new` may be NULL. */
size_t table_id(struct table *table, uint64_t key, bool *is_new);
size_t table_id_bytes(struct table *table, const void *key, size_t size, bool *is_new);

/* For a set: adds the key, and returns whether it is new. */
static inline bool table_add(struct table *table, uint64_t key)
{
	bool is_new;
	table_id(table, key, &is_new);
	return is_new;
}

/* The table's copy of the key that was added last. */
char *table_last_key(const struct table *table);
/* For a table that is a set of strings: its one copy of these bytes, which is also their value. */
char *table_intern(struct table *table, const void *bytes, size_t size);

/* Return the removed value, or NULL. */
void *table_remove(struct table *table, uint64_t key);
void *table_remove_bytes(struct table *table, const void *key, size_t size);

/* An array of the `count` values, as qsort() orders it. Free it. */
void *table_sorted_values(const struct table *table, int (*compare)(const void *, const void *));

/* Leaves the table empty. `free_value`, such as free, may be NULL. */
void table_clear(struct table *table, void (*free_value)(void *));

/* The table must not change during the loop. */
#define TABLE_FOR_EACH(entry, table) \
	for (struct table_entry * (entry) = (table)->entries; \
	     (entry) && (entry) < (table)->entries + (table)->count; (entry)++)
