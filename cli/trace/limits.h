/* What the readers take of a trace, and so what may be written into one. */
#pragma once

enum {
	STREAM_LIMIT = 1 << 22,
	/* A stream.json or clock-offsets.txt. */
	TEXT_FILE_LIMIT = 64 << 20,
	/* libovni's largest event has 2 MiB. */
	EVENT_SIZE_LIMIT = 64 << 20,
};
