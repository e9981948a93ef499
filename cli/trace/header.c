#include "cli/trace/header.h"
#include "cli/base/memory.h"
#include "writer/format/event.h"

#include <inttypes.h>

char *stream_header_fault(const uint8_t *header)
{
	if (memcmp(header, STREAM_HEADER, STREAM_HEADER_SIZE) == 0)
		return NULL;
	if (memcmp(header, STREAM_HEADER, 4) != 0)
		return copy_string("is not an ovni stream: byte 0 does not start the word 'ovni'");
	uint32_t version = load_u32(header + 4);
	if (__builtin_bswap32(version) == 1)
		return copy_string("was written in the other byte order, on a big-endian machine, "
				   "and can be read only on such a machine");
	return format_string("the version at byte 4 is %" PRIu32 "; only version 1 can be read",
			     version);
}
