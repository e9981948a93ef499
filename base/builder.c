#include "base/builder.h"
#include "base/hints.h"

#include "base/letters.h"

#include <stdarg.h>
#include <string.h>

struct builder builder_on(char *buffer, size_t capacity)
{
	buffer[0] = '\0';
	return (struct builder){.bytes = buffer, .capacity = capacity};
}

void builder_add_bytes(struct builder *builder, const char *bytes, size_t size)
{
	size_t room = builder->capacity - 1 - builder->size;
	if (size > room) {
		size = room;
		builder->cut = true;
	}
	memcpy(builder->bytes + builder->size, bytes, size);
	builder->size += size;
	builder->bytes[builder->size] = '\0';
}

/* Inlined, so that each division is by a constant. */
ALWAYS_INLINE void add_digits(struct builder *builder, uint64_t rest, unsigned base)
{
	char digits[20];
	size_t first = sizeof digits;
	do
		digits[--first] = "0123456789abcdef"[rest % base];
	while (rest /= base);
	builder_add_bytes(builder, digits + first, sizeof digits - first);
}

static void add_number(struct builder *builder, int64_t number)
{
	builder_add_bytes(builder, "-", number < 0);
	add_digits(builder, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
}

static void add_harmless(struct builder *builder, const char *text)
{
	for (; *text; text++) {
		bool plain = *text >= ' ' && *text <= '~' && *text != '"' && *text != '\\';
		builder_add_bytes(builder, plain ? text : "?", 1);
	}
}

void builder_add(struct builder *builder, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	while (*format) {
		size_t plain = 0;
		while (format[plain] && format[plain] != '%')
			plain++;
		builder_add_bytes(builder, format, plain);
		format += plain;
		if (!*format)
			break;
		if (format[1] == 'd' || format[1] == 'D') {
			add_number(builder, format[1] == 'd' ? va_arg(arguments, int)
							     : va_arg(arguments, int64_t));
		} else if (format[1] == 'X') {
			add_digits(builder, va_arg(arguments, uint64_t), 16);
		} else if (format[1] == 'q') {
			add_harmless(builder, va_arg(arguments, const char *));
		} else {
			const char *text = va_arg(arguments, const char *);
			builder_add_bytes(builder, text, strlen(text));
		}
		format += 2;
	}
	va_end(arguments);
}

int64_t digits_read(const char **text)
{
	const char *first = *text;
	int64_t number = 0;
	bool too_large = false;
	for (; letter_is_digit(**text); ++*text)
		too_large |= __builtin_mul_overflow(number, 10, &number) ||
			     __builtin_add_overflow(number, **text - '0', &number);
	return *text == first || too_large ? -1 : number;
}
