/* The first bytes of stream.obs. */
#pragma once

#include <stdint.h>

/* NULL if they are right; else why not, as words that follow the file's name. Free them. */
char *stream_header_fault(const uint8_t *header);
