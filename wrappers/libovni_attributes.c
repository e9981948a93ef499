/* libovni's attributes: a thread's metadata, as the program sets and reads it.
 * Numbers and the text that ovni_attr_get_json() hands over need libc, which is
 * safe here: the program has called what would have used it too. */
#include "base/builder.h"
#include "preload/base/loader.h"
#include "wrappers/libovni.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

/* A string that the program may keep until its thread is freed. It lies at the
 * start of its own text. */
struct lent_string {
	struct lent_string *next;
	struct json_text memory;
	char bytes[];
};

static struct json_text escaped(const char *string, bool is_quoted)
{
	struct json_text text = {0};
	json_text_add(&text, "\"", is_quoted);
	json_text_add_escaped(&text, string);
	json_text_add(&text, "\"", is_quoted);
	if (text.failed)
		libovni_refuse("attributes", "out of memory", NULL);
	return text;
}

const char *attributes_find(const char *key)
{
	struct json_text path = escaped(key, false);
	const char *value = json_text_find(&this_guest->attributes, path.bytes);
	json_text_free(&path);
	return value;
}

static void set(const char *key, const char *value, bool is_noted)
{
	struct json_text path = escaped(key, false), *attributes = &this_guest->attributes;
	const char *old = json_text_find(attributes, path.bytes);
	size_t size = strlen(value);
	if (!old || json_text_skip(old) != old + size || memcmp(old, value, size) != 0) {
		if (!json_text_edit(attributes, JSON_SET, path.bytes, value))
			libovni_refuse("attributes", "cannot set", key);
		if (is_noted)
			guest_note(false, JSON_SET, path.bytes, value);
	}
	json_text_free(&path);
}

static void set_string(const char *key, const char *value, bool is_noted)
{
	struct json_text text = escaped(value, true);
	set(key, text.bytes, is_noted);
	json_text_free(&text);
}

void attributes_set(const char *key, const char *json)
{
	set(key, json, true);
}

void attributes_set_string(const char *key, const char *value)
{
	set_string(key, value, true);
}

void attributes_begin(int app_id, const char *loom, int pid, int tid)
{
	char text[256];
	struct builder json = BUILDER_ON(text);
	builder_add(&json,
		    "{\"version\":3,\"ovni\":{\"part\":\"thread\",\"tid\":%d,\"pid\":%d,"
		    "\"app_id\":%d,\"require\":{\"ovni\":\"1.1.0\"}}}",
		    tid, pid, app_id);
	json_text_add_string(&this_guest->attributes, text);
	if (this_guest->attributes.failed)
		libovni_refuse("attributes", "out of memory", NULL);
	set_string("ovni.loom", loom, false);
	set_string("ovni.lib.version", OVNITRACE_VERSION, false);
	set_string("ovni.lib.commit", "ovnitrace", false);
}

void attributes_end(void)
{
	json_text_free(&this_guest->attributes);
	for (struct lent_string *string = this_guest->strings, *next; string; string = next) {
		struct json_text memory = string->memory;
		next = string->next;
		json_text_free(&memory);
	}
}

EXPORT(int, ovni_attr_has, (const char *key))
{
	UNLESS_GUEST(0, ovni_attr_has, key);
	return attributes_find(key) != NULL;
}

EXPORT(void, ovni_attr_set_double, (const char *key, double number))
{
	UNLESS_GUEST((void)0, ovni_attr_set_double, key, number);
	REFUSE_IF(!__builtin_isfinite(number), "not a finite number", key);
	char text[32];
	LIBC(snprintf)(text, sizeof text, "%.17g", number);
	/* The program's locale may have a decimal comma. */
	for (char *letter = text; *letter; letter++)
		*letter = (char)(*letter == ',' ? '.' : *letter);
	set(key, text, true);
}

EXPORT(void, ovni_attr_set_boolean, (const char *key, int value))
{
	UNLESS_GUEST((void)0, ovni_attr_set_boolean, key, value);
	set(key, value ? "true" : "false", true);
}

EXPORT(void, ovni_attr_set_str, (const char *key, const char *value))
{
	UNLESS_GUEST((void)0, ovni_attr_set_str, key, value);
	REFUSE_IF(!value, "the value is NULL", key);
	set_string(key, value, true);
}

EXPORT(void, ovni_attr_set_json, (const char *key, const char *json))
{
	UNLESS_GUEST((void)0, ovni_attr_set_json, key, json);
	struct json_text value = {0};
	REFUSE_IF(!json || !json_text_add_compact(&value, json) || value.failed,
		  "cannot parse the JSON", key);
	set(key, value.bytes, true);
	json_text_free(&value);
}

EXPORT(double, ovni_attr_get_double, (const char *key))
{
	UNLESS_GUEST(0.0, ovni_attr_get_double, key);
	const char *value = attributes_find(key);
	REFUSE_IF(!value || (*value != '-' && (*value < '0' || *value > '9')), "no such number",
		  key);
	/* glibc makes the C locale without allocating. */
	return LIBC(strtod_l)(value, NULL, LIBC(newlocale)(LC_ALL_MASK, "C", NULL));
}

EXPORT(int, ovni_attr_get_boolean, (const char *key))
{
	UNLESS_GUEST(0, ovni_attr_get_boolean, key);
	const char *value = attributes_find(key);
	REFUSE_IF(!value || (*value != 't' && *value != 'f'), "no such boolean", key);
	return *value == 't';
}

EXPORT(const char *, ovni_attr_get_str, (const char *key))
{
	UNLESS_GUEST(NULL, ovni_attr_get_str, key);
	const char *value = attributes_find(key);
	REFUSE_IF(!value || *value != '"', "no such string", key);
	struct json_text memory = {0};
	struct lent_string head = {.next = this_guest->strings};
	json_text_add(&memory, (char *)&head, offsetof(struct lent_string, bytes));
	json_text_add_unescaped(&memory, value);
	REFUSE_IF(memory.failed, "out of memory", key);
	struct lent_string *lent = (struct lent_string *)memory.bytes;
	for (const struct lent_string *older = lent->next; older; older = older->next) {
		if (!strcmp(older->bytes, lent->bytes)) {
			json_text_free(&memory);
			return older->bytes;
		}
	}
	lent->memory = memory;
	this_guest->strings = lent;
	return lent->bytes;
}

/* The program frees the result. */
EXPORT(char *, ovni_attr_get_json, (const char *key))
{
	UNLESS_GUEST(NULL, ovni_attr_get_json, key);
	const char *value = attributes_find(key);
	REFUSE_IF(!value, "no such key", key);
	return LIBC(strndup)(value, (size_t)(json_text_skip(value) - value));
}

/* Each is safe from the moment it is set. */
EXPORT(void, ovni_attr_flush, (void))
{
	UNLESS_GUEST((void)0, ovni_attr_flush, );
}
