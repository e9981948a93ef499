/* The fields of a record (writer/record.h), decoded. */
#pragma once

#include "writer/record.h"

/* Any bytes, with no NUL after them. */
struct text {
	const char *bytes;
	size_t size;
};

struct fields {
	/* Bit `tag` of `has_number`; bit `tag - FIRST_TEXT_FIELD` of `has_text`. */
	uint64_t has_number, has_text;
	int64_t numbers[FIRST_TEXT_FIELD];
	struct text texts[FIELD_LIMIT - FIRST_TEXT_FIELD];
};

static inline bool fields_has(const struct fields *fields, enum field field)
{
	return ((int)field < FIRST_TEXT_FIELD ? fields->has_number : fields->has_text) >>
		       field % 64 &
	       1;
}

static inline int64_t fields_number(const struct fields *fields, enum field field, int64_t absent)
{
	return fields_has(fields, field) ? fields->numbers[field] : absent;
}

/* Empty if absent. */
static inline struct text fields_text(const struct fields *fields, enum field field)
{
	return fields_has(fields, field) ? fields->texts[field - FIRST_TEXT_FIELD]
					 : (struct text){"", 0};
}
