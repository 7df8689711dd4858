// SPDX-License-Identifier: GPL-2.0
/*
 * Times a workload, under a profiler if one is named.
 *
 * usage: measure WORKLOAD [PROFILER | --stay | --rounds N]
 *
 * PROFILER is a directory with function_profile_enabled and trace_stat/.
 * Prints the nanoseconds of the workload without the profiler and with it, those
 * of enabling and of reading all tables, and the sum of the hits. Without a
 * profiler it prints only the first, and with --stay it then waits to be killed.
 * --rounds only runs the workload, that many times.
 */

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define check(call) ({				\
	typeof(call) result = (call);		\
	if (result < 0)				\
		err(1, "%s", #call);		\
	result;					\
})

#define MAX_THREADS 2000

static char block[4096];
static int ends[2];
static int ring[MAX_THREADS + 1][2];
static int ring_size;

static void files(void)
{
	struct stat status;

	for (int i = 0; i < 1500; i++) {
		int fd = check(open("/dev/shm/measure", O_CREAT | O_RDWR, 0600));

		check(write(fd, block, sizeof(block)));
		check(pread(fd, block, sizeof(block), 0));
		check(stat("/dev/shm/measure", &status));
		close(fd);
		check(unlink("/dev/shm/measure"));
	}
}

static void connect_tcp(void)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	int listener = check(socket(AF_INET, SOCK_STREAM, 0)), on = 1;
	socklen_t length = sizeof(address);

	check(bind(listener, (struct sockaddr *)&address, length));
	check(getsockname(listener, (struct sockaddr *)&address, &length));
	check(listen(listener, 1));
	ends[0] = check(socket(AF_INET, SOCK_STREAM, 0));
	check(connect(ends[0], (struct sockaddr *)&address, length));
	ends[1] = check(accept(listener, NULL, NULL));
	for (int i = 0; i < 2; i++)
		check(setsockopt(ends[i], IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
}

static void network(void)
{
	for (int i = 0; i < 2000; i++) {
		check(write(ends[i % 2], block, 200));
		check(read(ends[1 - i % 2], block, sizeof(block)));
	}
}

static void forks(void)
{
	const size_t size = 32 * sizeof(block);

	for (int i = 0; i < 300; i++) {
		if (check(fork()) == 0) {
			char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

			for (size_t at = 0; at < size; at += sizeof(block))
				pages[at] = 1;
			_exit(0);
		}
		check(wait(NULL));
	}
}

static void *pass_token(void *position)
{
	intptr_t at = (intptr_t)position;
	char token;

	while (read(ring[at][0], &token, 1) == 1)
		check(write(ring[at + 1][1], &token, 1));
	return NULL;
}

static void start_ring(int threads)
{
	pthread_attr_t small_stack;
	pthread_t thread;

	ring_size = threads;
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 64 * 1024);
	for (int i = 0; i <= threads; i++)
		check(pipe(ring[i]));
	for (intptr_t i = 0; i < threads; i++)
		if (pthread_create(&thread, &small_stack, pass_token, (void *)i))
			errx(1, "cannot create thread %td", i);
	usleep(100 * 1000);
}

static void start_one_thread(void)
{
	start_ring(1);
}

static void start_many_threads(void)
{
	start_ring(MAX_THREADS);
}

static void switches(void)
{
	/* Enough that what a run costs once does not pass for a cost per call. */
	int rounds = ring_size == MAX_THREADS ? 20 : 5000;

	for (int i = 0; i < rounds; i++) {
		check(write(ring[0][1], block, 1));
		check(read(ring[ring_size][0], block, 1));
	}
}

/* A send then wakes each level of epoll from within the receive path. */
static void nest_epoll(void)
{
	struct epoll_event event = { .events = EPOLLIN };

	connect_tcp();
	for (int end = 0; end < 2; end++) {
		for (int level = 0, inner = ends[end]; level < 4; level++) {
			int outer = check(epoll_create1(0));

			check(epoll_ctl(outer, EPOLL_CTL_ADD, inner, &event));
			inner = outer;
		}
	}
}

static const struct workload {
	const char *name;
	void (*prepare)(void);
	void (*run)(void);
} workloads[] = {
	{ "files", NULL, files },
	{ "network", connect_tcp, network },
	{ "forks", NULL, forks },
	{ "switches", start_one_thread, switches },
	{ "threads", start_many_threads, switches },
	{ "deep", nest_epoll, network },
	{}
};

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static uint64_t timed(const struct workload *workload)
{
	uint64_t start = now();

	workload->run();
	return now() - start;
}

/* Reads every table into text, as cat would. */
static void read_tables(const glob_t *tables, char *text, size_t size)
{
	const size_t chunk = 128 * 1024;
	size_t length = 0;

	for (size_t i = 0; i < tables->gl_pathc; i++) {
		int fd = check(open(tables->gl_pathv[i], O_RDONLY));
		ssize_t got;

		do {
			if (length + chunk >= size)
				errx(1, "the tables are too long");
			got = check(read(fd, text + length, chunk));
			length += got;
		} while (got);
		close(fd);
	}
}

static uint64_t sum_hits(char *text)
{
	uint64_t sum = 0, hits;

	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
		if (sscanf(line, "%*s %lu", &hits) == 1)
			sum += hits;
	return sum;
}

static void profile(const struct workload *workload)
{
	int enabled = check(open("function_profile_enabled", O_WRONLY));
	uint64_t start, unprofiled, enabling, working, reading;
	static char text[16 << 20];
	glob_t tables;

	/* In this process: another may have more pages to fault in. */
	unprofiled = timed(workload);

	start = now();
	check(write(enabled, "1", 1));
	enabling = now() - start;

	working = timed(workload);
	check(write(enabled, "0", 1));

	if (glob("trace_stat/function*", 0, NULL, &tables))
		errx(1, "no tables");
	memset(text, 0, sizeof(text));
	start = now();
	read_tables(&tables, text, sizeof(text));
	reading = now() - start;

	printf("%lu %lu %lu %lu %lu\n", unprofiled, working, enabling, reading,
	       sum_hits(text));
}

int main(int argc, char **argv)
{
	bool stay = argc > 2 && !strcmp(argv[2], "--stay");
	const struct workload *workload = workloads;

	while (workload->name && (argc < 2 || strcmp(workload->name, argv[1])))
		workload++;
	if (!workload->name)
		errx(2, "usage: measure WORKLOAD [PROFILER | --stay | --rounds N]");

	if (workload->prepare)
		workload->prepare();
	/* The first round fills the kernel's caches. */
	workload->run();

	if (argc > 3 && !strcmp(argv[2], "--rounds")) {
		for (int round = atoi(argv[3]); round > 1; round--)
			workload->run();
		return 0;
	}
	if (argc > 2 && !stay) {
		check(chdir(argv[2]));
		profile(workload);
		return 0;
	}
	printf("%lu\n", timed(workload));
	if (stay) {
		fflush(stdout);
		pause();
	}
	return 0;
}
