// SPDX-License-Identifier: GPL-2.0
/*
 * usage: from-memory PROGRAM [ARGUMENT]...
 *
 * Executes a copy of PROGRAM that is only in a memfd named "copy".
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int program, copy;
	ssize_t sent;

	if (argc < 2)
		errx(2, "usage: from-memory PROGRAM [ARGUMENT]...");
	program = open(argv[1], O_RDONLY | O_CLOEXEC);
	copy = memfd_create("copy", MFD_CLOEXEC);
	if (program < 0 || copy < 0)
		err(1, "%s", argv[1]);
	do {
		sent = sendfile(copy, program, NULL, 1 << 20);
	} while (sent > 0);
	if (!sent)
		fexecve(copy, argv + 1, environ);
	err(1, "%s", argv[1]);
}
