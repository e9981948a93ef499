/* Tracing contention and the heap takes these wrappers, even while they record nothing. */
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#define PASS_ON(type, name, parameter_type) \
	static type (*next_##name)(parameter_type); \
	static __attribute__((noinline, cold)) type find_##name(parameter_type argument) \
	{ \
		next_##name = dlsym(RTLD_NEXT, #name); \
		return next_##name(argument); \
	} \
	type name(parameter_type argument) \
	{ \
		return next_##name ? next_##name(argument) : find_##name(argument); \
	}

PASS_ON(void *, malloc, size_t)
PASS_ON(void, free, void *)
PASS_ON(int, pthread_mutex_lock, pthread_mutex_t *)
PASS_ON(int, pthread_mutex_unlock, pthread_mutex_t *)
