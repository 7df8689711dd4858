// SPDX-License-Identifier: GPL-2.0
/*
 * usage: time-files read FILE...
 *        time-files write FILE
 *
 * Prints the nanoseconds that it takes to open, use and close the files. Reading
 * is done as by cat. What is written comes from standard input.
 */

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CHUNK (128 * 1024)

static char text[4 << 20];

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void read_file(const char *path)
{
	int fd = open(path, O_RDONLY);
	ssize_t got;

	while ((got = read(fd, text, CHUNK)) > 0)
		;
	if (fd < 0 || got < 0)
		err(1, "%s", path);
	close(fd);
}

/* ftrace's lists take one word per write. */
static void write_file(const char *path, size_t length)
{
	int fd = open(path, O_WRONLY | O_TRUNC);

	for (size_t done = 0; done < length;) {
		ssize_t taken = write(fd, text + done, length - done);

		if (fd < 0 || taken < 0)
			err(1, "%s", path);
		done += taken;
	}
	close(fd);
}

int main(int argc, char **argv)
{
	size_t length;
	long start;

	/* Page faults on the buffer are not the file's cost. */
	memset(text, '\n', CHUNK);
	if (argc > 2 && !strcmp(argv[1], "read")) {
		start = now();
		for (int i = 2; i < argc; i++)
			read_file(argv[i]);
	} else if (argc == 3 && !strcmp(argv[1], "write")) {
		length = fread(text, 1, sizeof(text), stdin);
		start = now();
		write_file(argv[2], length);
	} else {
		errx(2, "usage: time-files read FILE... | time-files write FILE");
	}
	printf("%ld\n", now() - start);
	return 0;
}
