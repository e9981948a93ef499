/* A test program made of scenes, of which its first argument picks one. */
#pragma once

#include "check.h"

#include <string.h>

struct scene {
	const char *name;
	void (*play)(void);
};

#define SCENE(name) \
	{ \
#name, name \
	}

#define SCENES(...) \
	int main(int argc, char **argv) \
	{ \
		static const struct scene scenes[] = {__VA_ARGS__}; \
		for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) { \
			if (strcmp(scenes[i].name, argv[1]) == 0) { \
				scenes[i].play(); \
				return 0; \
			} \
		} \
		errx(99, "no such scene"); \
	}
