// SPDX-License-Identifier: GPL-2.0
/*
 * usage: fprof-split MILLISECONDS [private|sysv|memfd|posix]
 *
 * Spends three quarters of that CPU time in split::heavy(), which has a C++
 * name, and the rest in split::light, which has a Rust name. With a kind of
 * memory, it all goes to code generated there, which /tmp/perf-PID.map names.
 *
 * -DLIBRARY builds only split::light, and -DPROGRAM all else.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#if defined(__aarch64__) && !defined(__clang__)
#pragma GCC target("no-omit-leaf-frame-pointer")
#endif

#define UNIT 250000
#define WITH(...) __attribute__((__VA_ARGS__))
#define OWN_FRAME \
	WITH(noinline, noipa, optimize("no-omit-frame-pointer", "no-optimize-sibling-calls"))

/* The counter is in memory, or a function without callees would get no frame. */
static inline WITH(always_inline) void burn(unsigned int turns)
{
	for (unsigned int i = 0; i < turns; i++)
		__asm__ __volatile__("" : "+m"(i));
}

void heavy(unsigned int unit) __asm__("_ZN5split5heavyEv");
void light(unsigned int unit) __asm__("_ZN5split5light17h0123456789abcdefE");

#ifndef PROGRAM
OWN_FRAME void light(unsigned int unit)
{
	burn(unit);
}
#endif

#ifndef LIBRARY
OWN_FRAME void heavy(unsigned int unit)
{
	burn(3 * unit);
}

static OWN_FRAME void both(void)
{
	/* Rounds of one length could fall in step with the sampler. */
	unsigned int unit = UNIT / 2 + rand() % UNIT;

	heavy(unit);
	light(unit);
}

static void *allocate(const char *kind, size_t size)
{
	int fd, access = PROT_READ | PROT_WRITE | PROT_EXEC;
	void *page;

	if (!strcmp(kind, "private"))
		return mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!strcmp(kind, "sysv")) {
		int id = shmget(IPC_PRIVATE, size, 0700);

		page = shmat(id, NULL, SHM_EXEC);
		shmctl(id, IPC_RMID, NULL);
		return page;
	}
	if (!strcmp(kind, "memfd"))
		fd = syscall(SYS_memfd_create, "code", 0);
	else
		fd = shm_open("/fprof-split", O_CREAT | O_RDWR, 0700);
	shm_unlink("/fprof-split");
	return ftruncate(fd, size) ? MAP_FAILED : mmap(NULL, size, access, MAP_SHARED, fd, 0);
}

static void *generate(const char *kind)
{
#ifdef __aarch64__
	/* mov w0, #0x100000; 1: subs w0, w0, #1; b.ne 1b; ret */
	static const unsigned int code[] = { 0x52a00200, 0x71000400, 0x54ffffe1, 0xd65f03c0 };
#else
	/* mov $0x100000, %ecx; 1: dec %ecx; jnz 1b; ret */
	static const char code[] = "\xb9\x00\x00\x10\x00\xff\xc9\x75\xfc\xc3";
#endif
	void *page = allocate(kind, sizeof(code));
	char name[32];
	FILE *map;

	snprintf(name, sizeof(name), "/tmp/perf-%d.map", getpid());
	map = fopen(name, "w");
	if (page == MAP_FAILED || !map)
		err(1, "jit");
	fprintf(map, "%lx %zx generated loop\n", (unsigned long)page, sizeof(code));
	fclose(map);
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, (char *)page + sizeof(code));
	return page;
}

OWN_FRAME int main(int argc, char **argv)
{
	void (*work)(void) = argc > 2 ? generate(argv[2]) : (void *)both;
	long ms;

	if (argc < 2)
		errx(2, "usage: fprof-split MILLISECONDS [private|sysv|memfd|posix]");
	ms = atol(argv[1]);
	/* A host that stalls a guest uses up its CPU time, so some work is due regardless. */
	for (long rounds = 0; clock() / (CLOCKS_PER_SEC / 1000) < ms || rounds < ms / 10; rounds++)
		work();
	return 0;
}
#endif
