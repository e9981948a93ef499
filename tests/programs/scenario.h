/* For a program that holds several scenarios: its first argument names one. */
#pragma once

#include "tests/programs/check.h"

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct scenario {
	const char *name;
	void (*run)(void);
};

#define SCENARIO(function) \
	{ \
		.name = #function, .run = (function) \
	}

/* Those after the scenario's name. */
static char **arguments;

#define RUN_SCENARIOS(...) \
	int main(int argc, char **argv) \
	{ \
		static const struct scenario scenarios[] = {__VA_ARGS__}; \
		CHECK(argc > 1); \
		arguments = argv + 2; \
		for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) \
			if (!strcmp(argv[1], scenarios[i].name)) \
				return scenarios[i].run(), 0; \
		errx(99, "no scenario %s", argv[1]); \
	}

/* A call that is cheap, and that nothing else makes: tests count fsync. */
static inline void leave_marks(int count)
{
	while (count-- > 0)
		fsync(-1);
}

static inline pthread_t start_thread(void *(*routine)(void *), void *argument)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
	return thread;
}

static inline void *join_thread(pthread_t thread)
{
	void *result;
	CHECK(pthread_join(thread, &result) == 0);
	return result;
}

static inline void *leave_marks_in_thread(void *count)
{
	leave_marks((int)(long)count);
	return NULL;
}

static inline void await_exit(pid_t child, int code)
{
	int status;
	CHECK(child > 0 && waitpid(child, &status, __WALL) == child);
	CHECK(WIFEXITED(status) && WEXITSTATUS(status) == code);
}
