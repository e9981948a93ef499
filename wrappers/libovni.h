/* Stand-ins for the functions of libovni that hold state (see preload/features/guest.h).
 *
 * Each passes its call on unless the thread is our guest. That leaves libovni to
 * serve an untraced process, and one that reaches it past the loader's look-up,
 * and to refuse calls that come too early or too late. */
#pragma once

#include "preload/features/guest.h"
#include "wrappers/wrap.h"

/* NULL outside ovni_thread_init() and ovni_thread_free(). */
extern __thread struct guest *this_guest __attribute__((visibility("hidden")));

/* `otherwise` is the result if there is no libovni. */
#define PASS_ON(otherwise, symbol, ...) \
	({ \
		__auto_type function = NEXT(symbol); \
		function ? function(__VA_ARGS__) : (otherwise); \
	})

#define UNLESS_GUEST(otherwise, symbol, ...) \
	if (!this_guest) \
	return PASS_ON(otherwise, symbol, __VA_ARGS__)

/* libovni aborts a program that misuses it, and so a traced one must end too. */
_Noreturn void libovni_refuse(const char *function, const char *cause, const char *subject);
#define REFUSE_IF(condition, cause, subject) \
	if (condition) \
	libovni_refuse(__func__ + sizeof "wrap", cause, subject)

/* The thread's metadata. Keys are not escaped; what is found is JSON, or NULL. */
void attributes_set(const char *key, const char *json);
void attributes_set_string(const char *key, const char *value);
const char *attributes_find(const char *key);

/* Fills them with what libovni starts from; nothing of that is noted. */
void attributes_begin(int app_id, const char *loom, int pid, int tid);
void attributes_end(void);
