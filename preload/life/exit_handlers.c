#include "preload/life/exit_handlers.h"

#include "base/files.h"
#include "base/system.h"
#include "preload/base/loader.h"
#include "preload/life/ending.h"
#include "preload/life/process.h"
#include "writer/closing.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>

void __cxa_finalize(void *object);

static int quick_exit_status = STATUS_UNKNOWN;

static void add_exit_handler(void (*handler)(int, void *))
{
	int (*at_exit)(void (*)(int, void *), void *) = loader_find_in_libc("on_exit", NULL);
	at_exit(handler, NULL);
}

static void on_process_exit(int status, void *unused)
{
	(void)unused;
	if (this_thread.is_exiting)
		return;
	/* libc gives each handler to one thread. Another that calls exit() and finds
	 * none left would end the process in the middle of the sealing. */
	this_thread.is_exiting = true;
	if (file_policy.beside_threads)
		add_exit_handler(on_process_exit);
	/* In glibc these are the very steps that exit() takes next, and they must be traced:
	 * the handlers that are older than ours, which may yet change the status, and the flush. */
	bool flushes = thread_current();
	if (flushes) {
		__cxa_finalize(NULL);
		fcloseall();
	}
	ending_by_exit(W_EXITCODE(status & 0xff, 0));
	/* libc would flush again, and wait for the locks of threads that stand at the gate. */
	if (flushes && file_policy.beside_threads && process->state == PROCESS_ENDED &&
	    process_is_own())
		SYSTEM(exit_group, status);
}

bool exit_handlers_are_last(void)
{
	return this_thread.is_exiting;
}

static void on_quick_exit(void *unused)
{
	(void)unused;
	ending_by_exit(quick_exit_status);
}

void exit_handlers_note_quick_status(int status)
{
	quick_exit_status = W_EXITCODE(status & 0xff, 0);
}

/* daemon() ends the parent with an _exit that no wrapper sees, unless its fork has failed. */
static void after_fork_in_parent(void)
{
	if (this_thread.in_daemon && errno != EAGAIN && errno != ENOMEM)
		ending_by_exit(0);
}

void exit_handlers_register(void)
{
	static atomic_flag registered = ATOMIC_FLAG_INIT;
	if (atomic_flag_test_and_set(&registered))
		return;
	typedef void handler(void);
	int (*at_quick)(void (*)(void *), void *) =
		loader_find_in_libc("__cxa_at_quick_exit", NULL);
	int (*at_fork)(handler *, handler *, handler *, void *) =
		loader_find_in_libc("__register_atfork", NULL);
	/* Tied to no object, or our library's destructor would run or drop them early. */
	add_exit_handler(on_process_exit);
	at_quick(on_quick_exit, NULL);
	at_fork(NULL, after_fork_in_parent, process_notice_fork, NULL);
}
