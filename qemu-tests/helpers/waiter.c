// SPDX-License-Identifier: GPL-2.0
/*
 * usage: waiter turns|locks|queued|rally|faults
 *
 * A task named "waiter" does things of known cause, and prints the figures that it has seen.
 *
 * turns   reads a pipe that "writer" fills, briefly in wait_briefly() and longer in wait_long()
 * locks   waits for a mutex that the thread "holder" has, and then twice as long for that to end
 * queued  is woken by "writer", which then keeps their CPU for twice as long as it had slept
 * rally   trades bytes with "writer", as fast as they can
 * faults  has page faults in touch_pages(), and in the kernel below fill_pages()
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* read() has no frame record, so frame pointers lead past its direct caller. */
#define FRAME __attribute__((noinline, noipa, \
			     optimize("no-omit-frame-pointer", "no-optimize-sibling-calls")))

#define MS 1000000L
#define TURNS 10

static int there[2], back[2];

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static FRAME void receive(int fd, char *buffer, long size)
{
	if (read(fd, buffer, size) != size)
		err(1, "read");
}

static void send_byte(int fd)
{
	if (write(fd, "", 1) != 1)
		err(1, "write");
}

/* Returns how long the writer took to answer. */
static FRAME long ask(void)
{
	long start = now_ns();
	char byte;

	send_byte(there[1]);
	receive(back[0], &byte, 1);
	return now_ns() - start;
}

static FRAME long wait_briefly(void)
{
	return ask();
}

static FRAME long wait_long(void)
{
	return ask();
}

static void start_writer(void (*answer)(void))
{
	char byte;

	if (pipe(there) || pipe(back))
		err(1, "pipe");
	if (fork())
		return;
	prctl(PR_SET_NAME, "writer");
	close(there[1]);
	while (read(there[0], &byte, 1) == 1)
		answer();
	_exit(0);
}

static void answer_at_once(void)
{
	send_byte(back[1]);
}

static void answer_in_turns(void)
{
	static int turn;

	usleep(turn++ % 2 ? 30000 : 10000);
	send_byte(back[1]);
}

static void answer_and_stay(void)
{
	struct sched_param param = { .sched_priority = 1 };
	long end;

	if (sched_setscheduler(0, SCHED_FIFO, &param))
		err(1, "sched_setscheduler");
	usleep(100000);
	send_byte(back[1]);
	for (end = now_ns() + 200 * MS; now_ns() < end;)
		;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *hold_mutex(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	pthread_mutex_lock(&mutex);
	send_byte(back[1]);
	usleep(200000);
	pthread_mutex_unlock(&mutex);
	usleep(400000);
	return unused;
}

static FRAME void lock_and_wait(void)
{
	pthread_t holder;
	char byte;

	if (pipe(back) || pthread_create(&holder, NULL, hold_mutex, NULL))
		errx(1, "cannot create a thread");
	receive(back[0], &byte, 1);
	pthread_mutex_lock(&mutex);
	pthread_join(holder, NULL);
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		err(1, "sched_setaffinity");
}

static char *fresh_pages(long size)
{
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		err(1, "mmap");
	madvise(pages, size, MADV_NOHUGEPAGE);
	return pages;
}

static FRAME void touch_pages(long count)
{
	char *pages = fresh_pages(count * getpagesize());

	for (long i = 0; i < count; i++)
		pages[i * getpagesize()] = 1;
}

static FRAME void fill_pages(long count)
{
	long size = count * getpagesize();

	receive(open("/dev/zero", O_RDONLY), fresh_pages(size), size);
}

int main(int argc, char **argv)
{
	const char *what = argc == 2 ? argv[1] : "";
	long first = 0, second = 0;

	prctl(PR_SET_NAME, "waiter");
	if (!strcmp(what, "turns")) {
		start_writer(answer_in_turns);
		for (int i = 0; i < TURNS; i++) {
			first += wait_briefly();
			second += wait_long();
		}
	} else if (!strcmp(what, "locks")) {
		lock_and_wait();
	} else if (!strcmp(what, "queued")) {
		stay_on_this_cpu();
		start_writer(answer_and_stay);
		first = wait_long();
	} else if (!strcmp(what, "rally")) {
		stay_on_this_cpu();
		start_writer(answer_at_once);
		for (; second < 10000; second++)
			first += wait_briefly();
	} else if (!strcmp(what, "faults")) {
		fill_pages(first = 50);
		touch_pages(second = 20000);
	} else {
		errx(2, "usage: waiter turns|locks|queued|rally|faults");
	}
	printf("%ld %ld\n", first, second);
	if (there[1]) {
		close(there[1]);
		wait(NULL);
	}
	return 0;
}
