/* Not recorded. These hide the handlers by which a fatal signal seals the trace. */
#include "preload/life/signals.h"
#include "wrappers/wrap.h"

#define SIGACTION(symbol) \
	EXPORT(int, symbol, (int number, const struct sigaction *action, struct sigaction *old)) \
	{ \
		__auto_type function = NEXT(symbol); \
		struct signal_change change = signals_begin_change(action ? number : 0); \
		int result = function(number, action, old); \
		if (result == 0 && old) \
			signals_disguise(number, old); \
		signals_end_change(number, change); \
		return result; \
	}

SIGACTION(sigaction)
SIGACTION(__sigaction)

static sighandler_t disguised(int number, sighandler_t handler)
{
	struct sigaction action = {.sa_handler = handler};
	signals_disguise(number, &action);
	return action.sa_handler;
}

#define SIGNAL(symbol) \
	EXPORT(sighandler_t, symbol, (int number, sighandler_t handler)) \
	{ \
		__auto_type function = NEXT(symbol); \
		struct signal_change change = signals_begin_change(number); \
		sighandler_t old = disguised(number, function(number, handler)); \
		signals_end_change(number, change); \
		return old; \
	}

SIGNAL(signal)
SIGNAL(bsd_signal)
SIGNAL(ssignal)
SIGNAL(sysv_signal)
SIGNAL(__sysv_signal)

/* It reads and changes the mask, so signals cannot be blocked around it. */
EXPORT(sighandler_t, sigset, (int number, sighandler_t handler))
{
	sighandler_t old = disguised(number, NEXT(sigset)(number, handler));
	signals_end_change(number, signals_begin_change(number));
	return old;
}
