/* Lets a program name its phases for ovnitrace, and pause tracing.
 *
 * There is nothing to link: without the library, each function does nothing.
 * All are safe in any thread, and in signal handlers. */
#ifndef OVNITRACE_H
#define OVNITRACE_H

#ifdef __cplusplus
extern "C" {
#endif

/* The library's one entry point. Use the functions below. */
void ovnitrace_phase(int change, const char *name) __attribute__((weak, visibility("default")));

static __inline__ void ovnitrace_change_(int change, const char *name)
{
	void (*function)(int, const char *);
#if !defined(__PIC__) && defined(__x86_64__)
	/* A direct reference would let the linker settle the weak symbol as absent. */
	__asm__("movq ovnitrace_phase@GOTPCREL(%%rip), %0\n.weak ovnitrace_phase" : "=r"(function));
#else
	function = ovnitrace_phase;
#endif
	if (function)
		function(change, name);
}

/* Starts a phase of the whole trace, which lasts until the next mark. */
static __inline__ void ovnitrace_mark(const char *name)
{
	ovnitrace_change_(1, name);
}

/* A region of the calling thread. Regions nest. */
static __inline__ void ovnitrace_begin(const char *name)
{
	ovnitrace_change_(2, name);
}

static __inline__ void ovnitrace_end(void)
{
	ovnitrace_change_(3, "");
}

/* Between these two, no thread of the process records a call. */
static __inline__ void ovnitrace_pause(void)
{
	ovnitrace_change_(4, "");
}

static __inline__ void ovnitrace_resume(void)
{
	ovnitrace_change_(5, "");
}

#ifdef __cplusplus
}
#endif

#endif
