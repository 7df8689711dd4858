// SPDX-License-Identifier: GPL-2.0
/* The C side of internals/. Each Rust file declares what it uses. */

#include <linux/fs_context.h>
#include <linux/mm.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <linux/seq_file.h>
#include <linux/uio.h>

/* Only Rust calls these, so there is no header with their prototypes. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wmissing-declarations"

/* inode.rs */

void rust_fprof_set_inode_fops(struct inode *inode,
			       const struct file_operations *fops)
{
	WRITE_ONCE(inode->i_fop, fops);
}

bool rust_fprof_is_being_opened(struct dentry *dentry)
{
#if defined(CONFIG_IMA) || defined(CONFIG_FILE_LOCKING)
	return atomic_read_acquire(&d_inode(dentry)->i_readcount) > 0 ||
	       atomic_read_acquire(&d_inode(dentry)->i_writecount) > 0;
#else
	/* Readers are not counted, so this waits for O_PATH descriptors too. */
	return d_count(dentry) > 1;
#endif
}

/* module_list.rs */

bool rust_fprof_is_in_kernel_image(const void *address)
{
	/* On arm64 the image is mapped within the vmalloc range. */
	return !is_vmalloc_or_module_addr(address) || PageReserved(vmalloc_to_page(address));
}

/* mount.rs */

struct vfsmount *rust_fprof_mount(struct dentry *root)
{
	struct fs_context *context;
	struct vfsmount *mount;

	/* Not kern_mount(), which would reset the options of tracefs. */
	context = fs_context_for_mount(root->d_sb->s_type, SB_KERNMOUNT);
	if (IS_ERR(context))
		return ERR_CAST(context);
	context->root = root;
	mount = vfs_create_mount(context);
	context->root = NULL;
	put_fs_context(context);
	return mount;
}

/* perf_event.rs */

#ifdef CONFIG_PERF_EVENTS
u64 *rust_fprof_counter_interrupts(struct perf_event *event)
{
	return &event->hw.interrupts;
}

u64 *rust_fprof_counter_period(struct perf_event *event)
{
	return &event->hw.sample_period;
}

u64 rust_fprof_counter_expiry(struct perf_event *event)
{
	return hrtimer_get_expires(&event->hw.hrtimer);
}
#endif

/* seq_file.rs */

ssize_t rust_fprof_seq_read(struct file *file, void *buffer, size_t size,
			    loff_t position)
{
	struct kvec vec = { .iov_base = buffer, .iov_len = size };
	struct iov_iter iter;
	struct kiocb kiocb;

	init_sync_kiocb(&kiocb, file);
	kiocb.ki_pos = position;
	iov_iter_kvec(&iter, ITER_DEST, &vec, 1, size);
	return seq_read_iter(&kiocb, &iter);
}
