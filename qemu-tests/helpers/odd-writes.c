// SPDX-License-Identifier: GPL-2.0
/*
 * usage: odd-writes FILE THOUSANDS
 *
 * Overwrites the first 32 KiB of FILE that many thousand times. In each
 * thousand, one write takes page faults, one waits for the inode's lock, and
 * one is large. Their sizes tell them apart.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { USUAL = 32768, FAULTING = 32767, WAITING = 32766, LARGE = 1 << 20, HELD = 1 << 22 };

static char data[HELD];
static int fd;

static void write_start(const void *from, size_t size)
{
	if (pwrite(fd, from, size, 0) < 0)
		err(1, "write");
}

static void write_with_fault(void)
{
	void *pages = mmap(NULL, FAULTING, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	write_start(pages, FAULTING);
	munmap(pages, FAULTING);
}

/* Runs only while the main thread sleeps, and writes without vfs_write(). */
static void *hold_lock(void *from)
{
	struct iovec all = { from, HELD };

	if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){}))
		err(1, "sched_setscheduler");
	if (pwritev(fd, &all, 1, 0) < 0)
		err(1, "write");
	return NULL;
}

static void write_with_wait(void)
{
	pthread_t holder;
	struct stat file;

	if (pthread_create(&holder, NULL, hold_lock, data))
		errx(1, "cannot create a thread");
	/* The file grows while the lock is held. */
	while (!fstat(fd, &file) && file.st_size == LARGE)
		usleep(100);
	write_start(data, WAITING);
	pthread_join(holder, NULL);
	if (ftruncate(fd, LARGE))
		err(1, "ftruncate");
}

int main(int argc, char **argv)
{
	cpu_set_t cpu;

	if (argc != 3)
		errx(2, "usage: odd-writes FILE THOUSANDS");
	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	if (sched_setaffinity(0, sizeof(cpu), &cpu))
		err(1, "sched_setaffinity");
	fd = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600);
	if (fd < 0 || posix_fallocate(fd, 0, LARGE))
		err(1, "%s", argv[1]);
	memset(data, 1, sizeof(data));

	for (int i = 0; i < 1000 * atoi(argv[2]); i++) {
		if (i % 1000 == 250)
			write_with_fault();
		else if (i % 1000 == 500)
			write_with_wait();
		else
			write_start(data, i % 1000 == 750 ? LARGE : USUAL);
	}
	return 0;
}
