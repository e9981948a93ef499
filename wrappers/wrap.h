/* Turns the rows of the call table into wrappers.
 *
 *   CALL(id, name, GROUP, EFFECT, CONVENTION, type, (parameters), (arguments), fields)
 *   VOID(id, name, GROUP, EFFECT, (parameters), (arguments), fields)
 *   LOCK(id, name, EFFECT, CONVENTION, type, (parameters), (arguments), contended, fields)
 *   ALIAS(symbol, name, CONVENTION, type, (parameters), (arguments), fields)
 *   BY_HAND(id, name, GROUP, EFFECT)
 *   LOCK_BY_HAND(id, name, GROUP, EFFECT)
 *
 * An ALIAS is another symbol that counts as `name`. Under `sync` alone, a LOCK is
 * recorded only if `contended` holds. CONVENTION names an ERROR_ macro below, and
 * `fields` is a run of IN, OUT and TEXT, and of the macros of paths.h.
 *
 * A wrapper always makes the program's own call. It has unwind tables and no
 * cleanup handler: every kind of handler breaks cancellation or longjmp. */
#pragma once

#include "preload/base/loader.h"
#include "preload/call/quick.h"
#include "preload/call/real_names.h"
#include "preload/core/window.h"
#include "preload/life/signals.h"
#include "wrappers/newer_libc.h"

#include <errno.h>
#include <netdb.h>
#include <stdatomic.h>
#include <threads.h>

/* gcc makes these jumps unasked; clang does not, with an argument on the stack. */
#if __has_attribute(musttail)
#define JUMP_TO __attribute__((musttail)) return
#else
#define JUMP_TO return
#endif

/* The definition that a wrapper hides. */
struct next {
	/* `function`, once it is known that the call is never recorded. In a program that was
	 * started paused, else the wrapper's test of the switch. */
	void *_Atomic bypass;
	/* `function`, once it is known that the call is recorded only if contended. */
	void *_Atomic if_uncontended;
	/* Stays NULL if the call is never recorded, which spares the others a test. */
	void *_Atomic function;
};

/* Finds the function; `version` may be NULL. `id` is 0 if there is no row. */
void *next_resolve(struct next *next, const char *symbol, const char *version, unsigned id);

/* The same for a wrapper made from a row, which has a `window_test`. */
void *next_resolve_row(struct next *next, const char *symbol, const char *version, unsigned id,
		       void *window_test);

#define RELAXED(word) atomic_load_explicit(&(word), memory_order_relaxed)
/* The same for a word of the program's. */
#define PEEK(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)

static inline void *next_function(struct next *next, const char *symbol, const char *version,
				  unsigned id)
{
	void *function = atomic_load_explicit(&next->function, memory_order_acquire);
	return function ? function : next_resolve(next, symbol, version, id);
}

/* For wrappers written by hand: the next definition of `symbol`. */
#define NEXT(symbol) \
	({ \
		static struct next next; \
		(__typeof__(wrap_##symbol) *)next_function(&next, #symbol, NULL, 0); \
	})

/* The C name differs from the symbol, so that libc's headers cannot redirect it
 * or lend it attributes that are untrue of a wrapper. */
#define DECLARE_AS(symbol_text, type, name, parameters) \
	__attribute__((visibility("default"))) type wrap_##name parameters __asm__(symbol_text)
#define DECLARE(type, symbol, parameters) DECLARE_AS(#symbol, type, symbol, parameters)
#define EXPORT_AS(symbol_text, type, name, parameters) \
	DECLARE_AS(symbol_text, type, name, parameters); \
	type wrap_##name parameters
#define EXPORT(type, symbol, parameters) EXPORT_AS(#symbol, type, symbol, parameters)

#if defined(__x86_64__)
#define FIRST_VERSION "GLIBC_2.2.5"
#else
#define FIRST_VERSION "GLIBC_2.17"
#endif

/* For a function of which glibc has two bodies; `versioned` is "name@VERSION",
 * or "name@@VERSION" for the default. See exports.map. */
#define EXPORT_VERSION(versioned, type, name, parameters) \
	__asm__(".symver wrap_" #name ", " versioned); \
	EXPORT_AS("wrap_" #name, type, name, parameters)
#define EXPORT_OLD(symbol, ...) EXPORT_VERSION(symbol "@GLIBC_2.2.5", __VA_ARGS__)

/* Whether a wrapper written by hand is to record its call. */
bool wrap_is_on(unsigned id);

/* The same, unless the process is known to be outside a window. */
static inline bool wrap_is_on_now(unsigned id)
{
	return USUALLY(environment_is_loaded)
		       ? settings.levels[id] != LEVEL_OFF && !window_is_idle()
		       : wrap_is_on(id);
}

enum {
#define ROW(id, name, group, effect, is_lock) EFFECT_OF_##name = EFFECT_##effect,
#include "calls/rows.def"
};

static inline bool effect_takes_lock(int effect)
{
	return effect == EFFECT_LOCK || effect == EFFECT_READ_LOCK;
}

static inline void effect_prepare(int effect)
{
	if (effect == EFFECT_FORK || effect == EFFECT_SPAWN)
		signals_before_child();
}

/* Each convention gives the errno of a failed call, or 0. */
#define ERROR_ERRNO (RARELY((intptr_t)result == -1) ? errno : 0)
#define ERROR_POINTER (result ? 0 : errno)
#define ERROR_BLOCK (!result && size && errno == ENOMEM ? ENOMEM : 0)
#define ERROR_CODE (result > 0 ? result : 0)
#define ERROR_NEVER 0
#define ERROR_C11 \
	(result == thrd_success	   ? 0 \
	 : result == thrd_busy	   ? EBUSY \
	 : result == thrd_timedout ? ETIMEDOUT \
	 : result == thrd_nomem	   ? ENOMEM \
				   : EINVAL)
/* The resolver has codes of its own, which stay in the result. */
#define ERROR_LOOKUP \
	(!result ? 0 : result == EAI_SYSTEM ? errno : result == EAI_AGAIN ? EAGAIN : ENOENT)
#define ERROR_HOST (result ? 0 : ENOENT)

/* How each convention fails with the `error` that a rule has chosen. */
#define FAIL_ERRNO (errno = error, result = (__typeof__(result))-1)
#define FAIL_POINTER (errno = error, result = NULL)
#define FAIL_BLOCK FAIL_POINTER
#define FAIL_CODE (result = error)
#define FAIL_NEVER
#define FAIL_C11 \
	(result = error == EBUSY       ? thrd_busy \
		  : error == ETIMEDOUT ? thrd_timedout \
		  : error == ENOMEM    ? thrd_nomem \
				       : thrd_error)
#define FAIL_LOOKUP \
	(errno = error, result = error == EAGAIN   ? EAI_AGAIN \
				 : error == ENOENT ? EAI_NONAME \
				 : error == ENOMEM ? EAI_MEMORY \
						   : EAI_SYSTEM)
#define HOST_ERROR (error == EAGAIN ? TRY_AGAIN : error == ENOENT ? HOST_NOT_FOUND : NETDB_INTERNAL)
#define FAIL_HOST (*LIBC(__h_errno_location)() = HOST_ERROR, FAIL_POINTER)

/* A descriptor is gone, whatever its closing returns. */
static inline bool fails_afterwards(unsigned id)
{
	return id == CALL_close || id == CALL_fclose || id == CALL_closedir || id == CALL_pclose;
}

/* A pointer says nothing that the fields do not. */
#define RESULT_AS_NUMBER \
	(__builtin_classify_type(result) == __builtin_classify_type((void *)0) ? (error ? -1 : 0) \
									       : (int64_t)result)

/* A row's fields are expanded twice, before the call and after it. Before it they
 * may follow only a pointer that libc is about to follow too. Two more passes lie just around
 * the call if a rule of OVNITRACE_INJECT names it, or OVNITRACE_DATA wants its bytes. */
enum pass { BEFORE, INJECTED, INVOKED, AFTER };

#define IN_IF(tag, condition, value) \
	if (pass == BEFORE && (condition)) \
		field_list_add(&call.fields, FIELD_##tag, (int64_t)(value));
#define OUT_IF(tag, condition, value) \
	if (pass == AFTER && !error && (condition)) \
		field_list_add(&call.fields, FIELD_##tag, (int64_t)(value));
#define BYTES_IF(tag, condition, start, size) \
	if (pass == AFTER && (condition)) \
		field_list_add_text(&call.fields, FIELD_##tag, start, size);
#define WAITS_IF(condition) \
	if (pass == BEFORE) \
		call.waits = (condition);
#define STACK_IF(condition) \
	if (pass == BEFORE) \
		call.wants_stack = (condition);

#define IN(tag, value) IN_IF(tag, true, value)
#define OUT(tag, value) OUT_IF(tag, true, value)
#define TEXT(tag, text) \
	if (pass == BEFORE && (FIELD_##tag == FIELD_PATH || FIELD_##tag == FIELD_TO_PATH)) \
		injectable.paths[FIELD_##tag == FIELD_TO_PATH] = (const char *)(text); \
	BYTES_IF(tag, true, text, UP_TO_NUL)

/* What a real failure does too. */
#define IF_MADE_TO_FAIL(condition, statement) \
	if (pass == INJECTED && injected.error && (condition)) { \
		statement; \
	}
#define IF_CUT_SHORT(statement) \
	injectable.can_fall_short = true; \
	if (pass == INJECTED && injected.is_short) { \
		statement; \
	}
/* The size of a transfer that may fall short. */
#define UP_TO(size) IN(SIZE, size) IF_CUT_SHORT((size) = injected_size(injected, size))

/* Records `invocation` as call `id`, and yields its result. */
#define RECORD(id, will_wait, convention, invocation, ...) \
	({ \
		struct call call; \
		CALL_PREPARE(&call, id, will_wait); \
		__attribute__((unused)) enum pass pass = BEFORE; \
		/* For a field that needs something of both passes. */ \
		__attribute__((unused)) size_t noted = 0; \
		__attribute__((unused)) struct real_name real_path, real_to_path; \
		__typeof__(invocation) result = 0; \
		int error = 0; \
		struct injectable injectable = { \
			.can_fail = __builtin_strcmp(#convention, "NEVER") != 0}; \
		struct injected injected = {0}; \
		__VA_ARGS__ \
		bool suited = quick_suits(&call); \
		if (USUALLY(!quick_call_enter(&call, suited))) { \
			result = invocation; \
			error = ERROR_##convention; \
		} else { \
			injected = quick_call_inject(&call, suited, injectable); \
			pass = INJECTED; \
			__VA_ARGS__ \
			if (!injected.error || fails_afterwards(id)) \
				result = invocation; \
			error = injected.error ?: ERROR_##convention; \
			if (injected.error) { \
				FAIL_##convention; \
			} \
			pass = INVOKED; \
			__VA_ARGS__ \
		} \
		pass = AFTER; \
		__VA_ARGS__ \
		quick_call_leave(&call, suited, RESULT_AS_NUMBER, error); \
		result; \
	})

/* Two functions, so that a call which is not recorded builds no frame. The
 * second is reached by a jump, and so sees the program's return address. Only a program that
 * was started paused comes to the third. */
#define WRAPPER(export, c_name, symbol, version, id, type, parameters, arguments, shortcut, body) \
	static struct next next_##c_name; \
	static type test_window_##c_name parameters; \
	static __attribute__((noinline)) type record_##c_name parameters \
	{ \
		type(*function) parameters = \
			atomic_load_explicit(&next_##c_name.function, memory_order_acquire); \
		if (RARELY(!function)) { \
			function = next_resolve_row(&next_##c_name, symbol, version, id, \
						    (void *)test_window_##c_name); \
			if (RELAXED(next_##c_name.bypass) == (void *)function) \
				return function arguments; \
		} \
		body; \
	} \
	static type test_window_##c_name parameters \
	{ \
		type(*function) parameters = RELAXED(next_##c_name.function); \
		if (USUALLY(window_is_idle() && function)) \
			return function arguments; \
		return record_##c_name arguments; \
	} \
	export \
	{ \
		type(*function) parameters; \
		if (USUALLY(shortcut)) \
			return function arguments; \
		function = RELAXED(next_##c_name.bypass); \
		if (USUALLY(function)) \
			return function arguments; \
		return record_##c_name arguments; \
	}

#define PLAIN_WRAPPER(export, c_name, symbol, version, name, convention, type, parameters, \
		      arguments, ...) \
	WRAPPER(export, c_name, symbol, version, CALL_##name, type, parameters, arguments, false, \
		effect_prepare(EFFECT_OF_##name); \
		return RECORD(CALL_##name, effect_waits(EFFECT_OF_##name), convention, \
			      function arguments, __VA_ARGS__))

#define CHECK_PROTOTYPE(name) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(name), __typeof__(wrap_##name)), \
		       #name " differs from libc's");

#define ALIAS(symbol, name, convention, type, parameters, arguments, ...) \
	PLAIN_WRAPPER(EXPORT(type, symbol, parameters), symbol, #symbol, NULL, name, convention, \
		      type, parameters, arguments, __VA_ARGS__)

#define CALL(id, name, group, effect, ...) ALIAS(name, name, __VA_ARGS__) CHECK_PROTOTYPE(name)

#define VOID(id, name, group, effect, parameters, arguments, ...) \
	WRAPPER(EXPORT(void, name, parameters), name, #name, NULL, id, void, parameters, \
		arguments, false, RECORD(id, false, NEVER, (function arguments, 0), __VA_ARGS__)) \
	CHECK_PROTOTYPE(name)

#define LOCK(id, name, effect, convention, type, parameters, arguments, contended, ...) \
	WRAPPER(EXPORT(type, name, parameters), name, #name, NULL, id, type, parameters, \
		arguments, (function = RELAXED(next_##name.if_uncontended)) && !(contended), \
		bool is_contended = contended; \
		if (!is_contended && \
		    RELAXED(next_##name.if_uncontended)) return function arguments; \
		return RECORD(id, effect_takes_lock(EFFECT_##effect) && is_contended, convention, \
			      function arguments, __VA_ARGS__)) \
	CHECK_PROTOTYPE(name)

#define BY_HAND(id, name, group, effect)
#define LOCK_BY_HAND(id, name, group, effect)

/* In a wrapper written by hand: records `invocation` if the call is on. */
#define RECORD_IF_ON(name, convention, invocation, ...) \
	(effect_prepare(EFFECT_OF_##name), \
	 wrap_is_on_now(CALL_##name) ? RECORD(CALL_##name, effect_waits(EFFECT_OF_##name), \
					      convention, invocation, __VA_ARGS__) \
				     : (invocation))
