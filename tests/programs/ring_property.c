/* ring_property SEED CALLS JUMPS: numbered calls of seeded sizes, under a storm of
 * signals whose handler makes numbered calls too. With JUMPS 1, some handlers
 * leave by siglongjmp. Prints how many calls the handlers made.
 *
 * Call n of the main loop is write(-1, …, n), poll(…, 0) followed by that write,
 * or access() of "n/xxx…" with n % 700 letters. Call n of the handlers is
 * pwrite(-2, …, 0, n). */
#include "tests/programs/check.h"

#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static sigjmp_buf loop;
static timer_t timer;
static volatile long handled, next_call;
static bool jumps;
static unsigned handler_seed, main_seed;
static char nothing[1];

static void arm(void)
{
	long delay_ns = 2000 + rand_r(&handler_seed) % 30000;
	timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay_ns}, NULL);
}

static void on_signal(int number)
{
	for (int count = 1 + rand_r(&handler_seed) % 3; count > 0; count--)
		CHECK(pwrite(-2, nothing, 0, handled++) == -1 && number == SIGALRM);
	bool leaves = jumps && rand_r(&handler_seed) % 4 == 0;
	arm();
	if (leaves)
		siglongjmp(loop, 1);
}

static void make_call(long number)
{
	char path[800];
	int kind = rand_r(&main_seed) % 8;
	if (kind == 0) {
		int length = snprintf(path, sizeof path, "%ld/", number);
		memset(path + length, 'x', number % 700);
		path[length + number % 700] = '\0';
		CHECK(access(path, F_OK) == -1);
		return;
	}
	if (kind == 1)
		poll(NULL, 0, 0);
	CHECK(write(-1, nothing, number) == -1);
}

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	main_seed = handler_seed = strtoul(argv[1], NULL, 10);
	long total = strtol(argv[2], NULL, 10);
	jumps = *argv[3] == '1';
	CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0);
	CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
	if (!sigsetjmp(loop, 1))
		arm();
	/* A call that a jump cuts short is made again. */
	for (; next_call < total; next_call++)
		make_call(next_call);
	signal(SIGALRM, SIG_IGN);
	printf("%ld\n", handled);
	return 0;
}
