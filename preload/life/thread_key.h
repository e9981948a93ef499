/* The pthread key whose destructor tells of a thread's end. It keeps out of the way, so
 * that the program's keys have the numbers and the count that they have untraced. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Once in each image. */
void thread_key_start(void (*on_thread_exit)(void *));

/* Whether the destructor will now run for the caller. Inside malloc, or a signal
 * handler, `may_allocate` must be false. */
bool thread_key_arm(bool may_allocate);

/* After the program has made the key `made`, or NULL if it could not. Returns true if
 * it would have got ours, and has freed both: the program's call must be made again,
 * and thread_key_retake() follow it. */
bool thread_key_give_way(const pthread_key_t *made);
void thread_key_retake(void);

/* As pthread_key_create(), for the tracer and its libraries. */
int thread_key_create_aside(pthread_key_t *key, void (*destructor)(void *));
