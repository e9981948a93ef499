#include "cli/formats/html/details.h"
#include "cli/base/memory.h"

enum {
	NAME_LIMIT = 10000,
	NAME_BYTES_LIMIT = 256 * 1024,
	/* Twice what a page can hold, since each trimming keeps half. */
	DETAIL_LIMIT = 200000,
	KEY_BYTES_LIMIT = 24 << 20,
};

/* A key is this, then the values. */
struct key_head {
	struct caption caption;
	struct site site;
	const struct file *file, *to_file;
	int64_t mark_value;
};

uint32_t details_name(struct details *details, const char *name)
{
	uintptr_t known = (uintptr_t)table_get_bytes(&details->names, name, strlen(name));
	if (known)
		return known - 1;
	if (details->names.count >= NAME_LIMIT || details->name_bytes > NAME_BYTES_LIMIT)
		name = "(one of too many names)";
	details->name_bytes += strlen(name);
	return (uint32_t)table_id_bytes(&details->names, name, strlen(name), NULL) - 1;
}

uint32_t details_label_name(struct details *details, const struct label *label)
{
	uint32_t *known = ARRAY_AT(details->label_names, details->label_count, label->id);
	if (!*known)
		*known = details_name(details, label->name) + 1;
	return *known - 1;
}

uint8_t details_failure(struct details *details, uint16_t name, int error)
{
	size_t kind = 0;
	while (kind < details->failure_count &&
	       (details->failures[kind].name != name || details->failures[kind].error != error))
		kind++;
	if (kind == details->failure_count && kind < COUNT_OF(details->failures))
		details->failures[details->failure_count++] = (struct failure_kind){name, error};
	return (uint8_t)kind;
}

/* The record has the holder at the start of a wait, and the replay that of most of it. */
static uint8_t *put_values(uint8_t *to, const struct fields *fields, const struct thread *holder)
{
	*to++ = RECORD_CALL;
	for (int tag = 0; fields && (tag = fields_next(fields, tag));) {
		if (tag >= FIRST_TEXT_FIELD) {
			struct text text = fields_text(fields, tag);
			to = record_put_text(to, tag, text.bytes,
					     text.size < TEXT_LIMIT ? text.size : TEXT_LIMIT);
		} else if (tag != FIELD_SITE && tag != FIELD_STACK && tag != FIELD_OUTCOME &&
			   (tag != FIELD_HOLDER || !holder)) {
			to = record_put_number(to, tag, fields->numbers[tag]);
		}
	}
	return holder ? record_put_number(to, FIELD_HOLDER, holder->tid) : to;
}

struct detail *details_find(struct details *details, struct caption caption,
			    const struct call *call)
{
	static uint8_t key[sizeof(struct key_head) + FIELD_LIMIT * NUMBER_FIELD_SIZE_LIMIT +
			   (FIELD_LIMIT - FIRST_TEXT_FIELD) * TEXT_LIMIT];
	struct key_head head = {.caption = caption};
	if (call) {
		head.file = call->file;
		head.to_file = call->to_file;
		head.mark_value = call->id ? 0 : call->mark_value;
		/* Without addresses, calls are equal in all processes. */
		if (call->id || call->site || call->stack)
			head.site = site_of(call);
	}
	memcpy(key, &head, sizeof head);
	uint8_t *end = key + sizeof head;
	if (call)
		end = put_values(end, call->fields,
				 caption.state == STATE_LOCK ? call->partner : NULL);
	size_t size = (size_t)(end - key);

	void **slot = table_slot_bytes(&details->all, key, size);
	if (*slot)
		return *slot;
	const char *kept = table_last_key(&details->all);
	struct detail *detail = allocate(sizeof *detail);
	*detail = (struct detail){
		.caption = caption,
		.site = head.site,
		.file = head.file,
		.to_file = head.to_file,
		.mark_value = head.mark_value,
		.values = {kept + sizeof head, size - sizeof head},
		.number = details->all.count - 1,
		.key = {kept, size},
	};
	details->key_bytes += size;
	return *slot = detail;
}

bool details_are_many(const struct details *details)
{
	return details->all.count > DETAIL_LIMIT || details->key_bytes > KEY_BYTES_LIMIT;
}

static int compare_worth(const void *a, const void *b)
{
	const struct detail *left = *(struct detail *const *)a, *right = *(struct detail *const *)b;
	return COMPARE(right->worth_ns, left->worth_ns) ?: COMPARE(left->number, right->number);
}

struct detail **details_ranked(const struct details *details, size_t *count)
{
	struct detail **ranked = NULL;
	*count = 0;
	TABLE_FOR_EACH (entry, &details->all) {
		struct detail *detail = entry->value;
		if (detail->uses)
			ARRAY_APPEND(ranked, *count, detail);
	}
	ARRAY_SORT(ranked, *count, compare_worth);
	return ranked;
}

void details_trim(struct details *details, struct detail *detail)
{
	if (!detail->values.size)
		return;
	struct caption caption = detail->caption;
	caption.is_trimmed = true;
	detail->substitute = details_find(details, caption, NULL);
	detail->substitute->uses += detail->uses;
	detail->uses = 0;
}

static void trim_lightest(struct details *details)
{
	size_t count, key_bytes = 0;
	struct detail **ranked = details_ranked(details, &count);
	for (size_t i = 0; i < count; i++) {
		key_bytes += ranked[i]->key.size;
		if (i >= DETAIL_LIMIT / 2 || key_bytes > KEY_BYTES_LIMIT / 2)
			details_trim(details, ranked[i]);
	}
	free(ranked);
}

static void sweep(struct details *details)
{
	/* Backwards, because a removal moves the last entry into the gap. */
	for (size_t i = details->all.count; i-- > 0;) {
		struct detail *detail = details_at(details, i);
		if (detail->uses)
			continue;
		details->key_bytes -= detail->key.size;
		free(table_remove_bytes(&details->all, detail->key.bytes, detail->key.size));
	}
	for (size_t i = 0; i < details->all.count; i++)
		details_at(details, i)->number = i;
}

size_t *details_shed(struct details *details)
{
	size_t count = details->all.count;
	trim_lightest(details);
	const struct detail **heirs = allocate_array(count, sizeof(struct detail *));
	for (size_t i = 0; i < count; i++) {
		const struct detail *detail = details_at(details, i);
		heirs[i] = detail->uses ? detail : detail->substitute;
	}
	sweep(details);
	size_t *new_numbers = allocate_array(count, sizeof *new_numbers);
	for (size_t i = 0; i < count; i++)
		new_numbers[i] = heirs[i] ? heirs[i]->number : 0;
	free(heirs);
	return new_numbers;
}

void details_free(struct details *details)
{
	table_clear(&details->names, NULL);
	table_clear(&details->all, free);
	free(details->label_names);
}
