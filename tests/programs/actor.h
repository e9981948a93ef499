/* Threads that the kernel holds before chosen system calls, so that the main
 * thread can play out one order of a race. Status 77: the kernel will not. */
#pragma once

#include "tests/programs/scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { STOP_LIMIT = 3 };

struct actor {
	void (*act)(void);
	/* System calls; 0 for none. */
	unsigned stops[STOP_LIMIT];
	/* Left before it waits for its cue. */
	int marks;

	pthread_t thread;
	sem_t ready, cue, done;
	int listener;
	struct seccomp_notif held;
};

/* By libc's own dlsym, since the tracer's would put the whole trace in doubt. */
static inline void *find_in_libc(const char *name)
{
	void *libc = dlopen("libc.so.6", RTLD_NOW);
	return ((__typeof__(dlsym) *)dlsym(libc, "dlsym"))(libc, name);
}

/* libc's own function, which the tracer neither sees nor holds. */
#define UNSEEN(name) ((__typeof__(name) *)find_in_libc(#name))

/* Through libc's own syscall(), or the tracer would end the trace at this filter. */
static inline int install_stops(const unsigned *stops)
{
	struct sock_filter steps[STOP_LIMIT + 3] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		[STOP_LIMIT + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
	};
	for (int i = 0; i < STOP_LIMIT; i++)
		steps[i + 1] = (struct sock_filter)BPF_JUMP(
			BPF_JMP | BPF_JEQ | BPF_K, stops[i] ? stops[i] : -1U, STOP_LIMIT - i, 0);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	return (int)UNSEEN(syscall)(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				    SECCOMP_FILTER_FLAG_NEW_LISTENER,
				    &(struct sock_fprog){STOP_LIMIT + 3, steps});
}

static inline void await_post(sem_t *semaphore)
{
	/* Found once: a raw clone would share its creator's hold on the loader's lock. */
	static __typeof__(sem_wait) *_Atomic wait_unseen;
	if (!wait_unseen)
		wait_unseen = UNSEEN(sem_wait);
	while (wait_unseen(semaphore) < 0)
		CHECK(errno == EINTR);
}

static inline void *perform(void *argument)
{
	struct actor *actor = argument;
	leave_marks(actor->marks);
	actor->listener = install_stops(actor->stops);
	sem_post(&actor->ready);
	await_post(&actor->cue);
	actor->act();
	sem_post(&actor->done);
	for (;;)
		pause();
	return NULL;
}

static inline void actor_start(struct actor *actor)
{
	CHECK(!sem_init(&actor->ready, 0, 0) && !sem_init(&actor->cue, 0, 0) &&
	      !sem_init(&actor->done, 0, 0));
	actor->thread = start_thread(perform, actor);
	await_post(&actor->ready);
	if (actor->listener < 0)
		_exit(77);
}

/* Lets it begin, or make the call before which it is held. */
static inline void actor_resume(struct actor *actor)
{
	struct seccomp_notif_resp reply = {actor->held.id,
					   .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
	if (actor->held.pid)
		CHECK(syscall(SYS_ioctl, actor->listener, SECCOMP_IOCTL_NOTIF_SEND, &reply) == 0);
	else
		UNSEEN(sem_post)(&actor->cue);
}

/* Lets it run to its next stop, and returns that. */
static inline int actor_step(struct actor *actor)
{
	actor_resume(actor);
	actor->held = (struct seccomp_notif){0};
	CHECK(syscall(SYS_ioctl, actor->listener, SECCOMP_IOCTL_NOTIF_RECV, &actor->held) == 0);
	return actor->held.data.nr;
}

static inline void actor_run_to(struct actor *actor, int stop)
{
	while (actor_step(actor) != stop)
		continue;
}

/* For an act that ends the process or its image. */
static inline void actor_run_out(struct actor *actor)
{
	actor_run_to(actor, -1);
}
