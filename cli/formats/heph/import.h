/* Other tracers' files, as ovni traces. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Makes the trace `directory` from any bytes; `name` is for messages. Returns the
 * exit status, and keeps no memory, so a fuzzer may call it again and again. */
int import_heph(const char *name, const uint8_t *bytes, size_t size, const char *directory);
