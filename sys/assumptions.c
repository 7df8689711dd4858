// SPDX-License-Identifier: GPL-2.0
/*
 * What the module assumes of the kernel and rustc cannot check. A kernel of any
 * series that meets all of it is accepted; any other fails here, by name.
 */

#include <linux/cgroup.h>
#include <linux/fprobe.h>
#include <linux/ftrace.h>
#include <linux/glob.h>
#include <linux/kallsyms.h>
#include <linux/perf_event.h>
#include <linux/sort.h>
#include <linux/stacktrace.h>
#include <linux/syscore_ops.h>
#include <linux/tracefs.h>
#include <trace/events/irq.h>
#include <trace/events/sched.h>
#include <trace/events/task.h>
#ifdef CONFIG_CGROUPS
#include <trace/events/cgroup.h>
#endif

#define ASSUME(condition) \
	static_assert(condition, "rust_fprof assumes " #condition)
#define ASSUME_TYPE(name, ...) \
	static_assert(__same_type(name, __VA_ARGS__), \
		      "rust_fprof assumes that " #name " is " #__VA_ARGS__)
#define ASSUME_FIELD(type, field, offset, size) \
	static_assert(offsetof(struct type, field) == (offset) && \
		      sizeof_field(struct type, field) == (size), \
		      "rust_fprof assumes the place of " #field " in struct " #type)
#define ASSUME_TRACEPOINT(name, ...) \
	static_assert(__same_type(check_trace_callback_type_##name, \
				  void (void (*)(void *, __VA_ARGS__))), \
		      "rust_fprof assumes that the tracepoint " #name " passes " #__VA_ARGS__)

ASSUME(IS_ENABLED(CONFIG_X86_64) || IS_ENABLED(CONFIG_ARM64));
ASSUME(IS_ENABLED(CONFIG_DYNAMIC_FTRACE_WITH_ARGS));
ASSUME(IS_ENABLED(CONFIG_KALLSYMS));
ASSUME(IS_ENABLED(CONFIG_TRACEPOINTS));

/* arch/: preempt_count() as its own assembly reads and changes it */

#ifdef CONFIG_X86
ASSUME(sizeof(__preempt_count) == (IS_ENABLED(CONFIG_HAS_SEPARATE_PREEMPT_RESCHED_BITS) ? 8 : 4));
ASSUME(PREEMPT_NEED_RESCHED == 1UL << (8 * sizeof(__preempt_count) - 1));
ASSUME(MCOUNT_INSN_SIZE == 5);
ASSUME(offsetof(struct __arch_ftrace_regs, regs) == 0);
#else
ASSUME(PREEMPT_NEED_RESCHED == 1UL << 32);
ASSUME_FIELD(__arch_ftrace_regs, regs, 0, 72);
ASSUME_FIELD(__arch_ftrace_regs, fp, 80, 8);
ASSUME_FIELD(__arch_ftrace_regs, lr, 88, 8);
ASSUME_FIELD(__arch_ftrace_regs, pc, 104, 8);
ASSUME_FIELD(frame_record_meta, type, 16, 8);
ASSUME(FRAME_META_TYPE_PT_REGS == 2);
#endif
/* context.rs keeps a mark of its own in bit 1, and profile/path.rs one in bit 0. */
ASSUME(!((NMI_MASK | HARDIRQ_MASK | SOFTIRQ_OFFSET) & 3));

/* exports.rs */

ASSUME_TYPE(ftrace_func_t,
	    void (*)(unsigned long, unsigned long, struct ftrace_ops *, struct ftrace_regs *));
ASSUME_TYPE(register_ftrace_function, int (struct ftrace_ops *));
ASSUME_TYPE(unregister_ftrace_function, int (struct ftrace_ops *));
ASSUME_TYPE(ftrace_set_filter_ips,
	    int (struct ftrace_ops *, unsigned long *, unsigned int, int, int));
ASSUME_TYPE(ftrace_ops_set_global_filter, void (struct ftrace_ops *));
ASSUME_TYPE(ftrace_free_filter, void (struct ftrace_ops *));

#ifdef CONFIG_FUNCTION_GRAPH_TRACER
ASSUME_TYPE(trace_func_graph_ent_t,
	    int (*)(struct ftrace_graph_ent *, struct fgraph_ops *, struct ftrace_regs *));
ASSUME_TYPE(trace_func_graph_ret_t,
	    void (*)(struct ftrace_graph_ret *, struct fgraph_ops *, struct ftrace_regs *));
ASSUME_TYPE(register_ftrace_graph, int (struct fgraph_ops *));
ASSUME_TYPE(unregister_ftrace_graph, void (struct fgraph_ops *));
ASSUME_FIELD(ftrace_graph_ent, func, 0, 8);
ASSUME_FIELD(ftrace_graph_ent, depth, 8, 8);
ASSUME_FIELD(ftrace_graph_ret, depth, IS_ENABLED(CONFIG_FUNCTION_GRAPH_RETVAL) ? 16 : 8, 4);
/* internals/shadow_stack.rs */
ASSUME(sizeof(struct ftrace_ret_stack) == (IS_ENABLED(CONFIG_ARM64) ? 32 : 24));
#endif

#ifdef FAST_PATH_PATCH
ASSUME_TYPE(fgraph_fast_ent_t,
	    bool (*)(unsigned long, unsigned long, struct ftrace_ops *, struct ftrace_regs *));
ASSUME_TYPE(fgraph_fast_ret_t, void (*)(struct ftrace_regs *, unsigned long));
ASSUME_TYPE(fgraph_uses_fast_path, bool (struct fgraph_ops *));
#endif

#ifdef CONFIG_FPROBE
ASSUME_TYPE(fprobe_entry_cb,
	    int (*)(struct fprobe *, unsigned long, unsigned long, struct ftrace_regs *, void *));
ASSUME_TYPE(fprobe_exit_cb,
	    void (*)(struct fprobe *, unsigned long, unsigned long, struct ftrace_regs *, void *));
ASSUME_TYPE(register_fprobe_ips, int (struct fprobe *, unsigned long *, int));
ASSUME_TYPE(unregister_fprobe, int (struct fprobe *));
#endif

#ifdef CONFIG_PERF_EVENTS
ASSUME_TYPE(perf_overflow_handler_t,
	    void (*)(struct perf_event *, struct perf_sample_data *, struct pt_regs *));
ASSUME_TYPE(perf_event_release_kernel, int (struct perf_event *));
#endif

#ifdef CONFIG_CGROUPS
ASSUME_TYPE(cgroup_get_from_path, struct cgroup *(const char *));
#endif

ASSUME_TYPE(stack_trace_save, unsigned int (unsigned long *, unsigned int, unsigned int));
ASSUME_TYPE(stack_trace_save_tsk,
	    unsigned int (struct task_struct *, unsigned long *, unsigned int, unsigned int));
ASSUME_TYPE(filter_irq_stacks, unsigned int (unsigned long *, unsigned int));

ASSUME(KSYM_NAME_LEN == 512 && KSYM_SYMBOL_LEN <= KSYM_NAME_LEN + 192);
ASSUME_TYPE(sprint_symbol, int (char *, unsigned long));
ASSUME_TYPE(register_syscore, void (struct syscore *));
ASSUME_TYPE(unregister_syscore, void (struct syscore *));
ASSUME_TYPE(glob_match, bool (const char *, const char *));
ASSUME_TYPE(cmp_r_func_t, int (*)(const void *, const void *, const void *));
ASSUME_TYPE(sort_r_nonatomic,
	    void (void *, size_t, size_t, cmp_r_func_t, swap_r_func_t, const void *));
ASSUME_TYPE(tracefs_create_file,
	    struct dentry *(const char *, umode_t, struct dentry *, void *,
			    const struct file_operations *));

/* tracepoint.rs */

ASSUME_TRACEPOINT(sched_exit_tp, bool);
ASSUME_TRACEPOINT(sched_switch, bool, struct task_struct *, struct task_struct *, unsigned int);
ASSUME_TRACEPOINT(sched_waking, struct task_struct *);
ASSUME_TRACEPOINT(softirq_raise, unsigned int);
ASSUME_TRACEPOINT(task_newtask, struct task_struct *, u64);
ASSUME_TRACEPOINT(task_rename, struct task_struct *, const char *);
#ifdef CONFIG_CGROUPS
ASSUME_TRACEPOINT(cgroup_attach_task, struct cgroup *, const char *, struct task_struct *, bool);
#endif
