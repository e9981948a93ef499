#include "cli/replay/obstacles.h"

#include <sys/wait.h>

enum { LOADER_FAILURE = W_EXITCODE(127, 0) };

enum obstacle obstacle_of_fields(const struct fields *fields)
{
	struct text name = fields_text(fields, FIELD_OBSTACLE);
	for (int i = 1; i < OBSTACLE_COUNT; i++)
		if (text_equals(name, obstacle_names[i]))
			return i;
	return OBSTACLE_NONE;
}

const char *obstacle_explain(enum obstacle obstacle, int wait_status, const struct loss *loss)
{
	static const char *const texts[OBSTACLE_COUNT] = {
		[OBSTACLE_NONE] = "it may have failed to load, or been given other variables; "
				  "'ovnitrace run --follow-env' puts back those that are cleared",
		[OBSTACLE_STATIC] = "it is statically linked, so it loads no library",
		[OBSTACLE_SET_ID] = "it is set-uid or set-gid, so the loader ignores LD_PRELOAD",
		[OBSTACLE_ENVIRONMENT] = "LD_PRELOAD was taken from its environment; "
					 "'ovnitrace run --follow-env' puts it back",
		[OBSTACLE_32_BIT] = "it is a 32-bit program, and the library is 64-bit",
		[OBSTACLE_ARCHITECTURE] = "it is built for another architecture than the library",
		[OBSTACLE_MUSL] = "it uses musl, and the library needs glibc",
	};
	if (!obstacle && loss && loss->threads)
		return "whole threads were dropped";
	if (!obstacle && wait_status == LOADER_FAILURE)
		return "it exited with 127 while loading, as when a library that it needs is "
		       "missing; 'ldd' shows which";
	return texts[obstacle];
}
