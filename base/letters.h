/* ASCII's classes of letters, with no locale: libc may not be ready. */
#pragma once

#include <stdbool.h>

static inline bool letter_is_space(char letter)
{
	return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

static inline bool letter_is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

static inline char letter_lowered(char letter)
{
	return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

static inline const char *spaces_skip(const char *text)
{
	while (letter_is_space(*text))
		text++;
	return text;
}
