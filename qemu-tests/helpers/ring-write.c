// SPDX-License-Identifier: GPL-2.0
/*
 * usage: ring-write FILE TEXT
 *
 * Has a worker of io_uring write TEXT to FILE. Such a thread comes from no fork.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *map(int ring, off_t part)
{
	void *start = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);

	if (start == MAP_FAILED)
		err(1, "mmap");
	return start;
}

int main(int argc, char **argv)
{
	struct io_uring_params params = { .flags = IORING_SETUP_NO_SQARRAY };
	struct io_uring_cqe *completion;
	struct io_uring_sqe *request;
	void *queues;
	int ring, fd;

	if (argc != 3)
		errx(2, "usage: ring-write FILE TEXT");
	fd = open(argv[1], O_WRONLY);
	if (fd < 0)
		err(1, "%s", argv[1]);
	ring = syscall(SYS_io_uring_setup, 1, &params);
	if (ring < 0)
		err(1, "io_uring_setup");
	queues = map(ring, IORING_OFF_SQ_RING);
	request = map(ring, IORING_OFF_SQES);

	request->opcode = IORING_OP_WRITE;
	request->flags = IOSQE_ASYNC;
	request->fd = fd;
	request->addr = (unsigned long)argv[2];
	request->len = strlen(argv[2]);
	*(unsigned int *)(queues + params.sq_off.tail) = 1;
	if (syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) != 1)
		err(1, "io_uring_enter");

	completion = queues + params.cq_off.cqes;
	if (completion->res < 0)
		errx(1, "write: %s", strerror(-completion->res));
	return 0;
}
