// SPDX-License-Identifier: GPL-2.0
/*
 * usage: no-frames WHERE [TIMES]
 *
 * Works or waits in one kind of place. On x86-64, only huge_linked() and its
 * callee have frame pointers. On arm64, return addresses are signed.
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WITH(...) __attribute__((__VA_ARGS__))
#define OWN_FRAME WITH(noinline, noipa, optimize("no-optimize-sibling-calls"))
#define LINKED_FRAME \
	WITH(noinline, noipa, optimize("no-omit-frame-pointer", "no-optimize-sibling-calls"))

#define BEYOND_ANY_COPY (100 << 10)

static inline WITH(always_inline) void use(unsigned long value)
{
	__asm__ __volatile__("" : : "r"(value) : "memory");
}

/* On a busy host, the time can pass without a sample. On a fast one, the rounds can. */
static inline WITH(always_inline) int goes_on(int round)
{
	return round < 100 || clock() < CLOCKS_PER_SEC / 4;
}

static inline WITH(always_inline) void burn(void)
{
	for (int round = 0; goes_on(round); round++)
		for (unsigned int i = 0; i < 500000; i++)
			use(i);
}

static OWN_FRAME void inner(void)
{
	burn();
}

static OWN_FRAME void outer(void)
{
	inner();
}

static OWN_FRAME void *in_thread(void *result)
{
	outer();
	return result;
}

static OWN_FRAME void threaded(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL))
		errx(1, "cannot run a thread");
}

static OWN_FRAME void forked(void)
{
	if (fork())
		wait(NULL);
	else
		outer();
}

static OWN_FRAME void handler(int number)
{
	outer();
	use(number);
}

static OWN_FRAME void signalled(void)
{
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
}

static OWN_FRAME void in_vdso(void)
{
	struct timespec now;

	for (int round = 0; goes_on(round); round++)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

/* Most of the buffer is never touched, and so is not in memory. */
static OWN_FRAME void sparse(void)
{
	char buffer[48 << 10];

	use((unsigned long)buffer);
	outer();
}

static OWN_FRAME void huge(void)
{
	char buffer[BEYOND_ANY_COPY];

	use((unsigned long)buffer);
	outer();
}

static LINKED_FRAME void linked(void)
{
	burn();
}

static LINKED_FRAME void huge_linked(void)
{
	char buffer[BEYOND_ANY_COPY];

	use((unsigned long)buffer);
	linked();
}

/* The address of its frame is an expression that jumps to itself. */
static OWN_FRAME void endless(void)
{
	__asm__ __volatile__(".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");
	burn();
}

static OWN_FRAME void often(void)
{
	for (int i = 0; i < 30; i++)
		usleep(100);
}

static OWN_FRAME void seldom(void)
{
	usleep(2000000);
}

static OWN_FRAME void asleep(void)
{
	often();
	seldom();
}

static OWN_FRAME void first(void)
{
	syscall(SYS_getpgid, 0);
}

/* The same registers and depth as in first(), so that only the stack differs. */
static OWN_FRAME void second(void)
{
	syscall(SYS_getpgid, 0);
}

static OWN_FRAME void calling(void)
{
	for (int i = 0; i < 1000; i++) {
		first();
		first();
		second();
	}
}

OWN_FRAME int main(int argc, char **argv)
{
#define PLACE(function) { #function, function }
	static const struct {
		const char *name;
		void (*run)(void);
	} places[] = {
		PLACE(outer), PLACE(threaded), PLACE(forked), PLACE(signalled),
		PLACE(in_vdso), PLACE(sparse), PLACE(huge), PLACE(huge_linked),
		PLACE(endless), PLACE(asleep), PLACE(calling),
	};

	for (size_t i = 0; argc >= 2 && i < sizeof(places) / sizeof(*places); i++) {
		if (!strcmp(argv[1], places[i].name)) {
			for (int times = argv[2] ? atoi(argv[2]) : 1; times > 0; times--)
				places[i].run();
			return 0;
		}
	}
	errx(2, "usage: no-frames WHERE [TIMES]");
}
