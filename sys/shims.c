// SPDX-License-Identifier: GPL-2.0
/*
 * What Rust cannot reach by itself: macros, inline functions, and structures
 * that the kernel's bindings lack. shims.rs declares the same.
 */

#include <linux/cgroup.h>
#include <linux/cpu.h>
#include <linux/fprobe.h>
#include <linux/ftrace.h>
#include <linux/module.h>
#include <linux/namei.h>
#include <linux/perf_event.h>
#include <linux/sched/clock.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/security.h>
#include <linux/syscore_ops.h>
#include <linux/tracepoint.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>
#include <asm/irq_regs.h>
#ifdef CONFIG_X86
#include <asm/unwind.h>
#endif
#ifdef CONFIG_ARM64
#include <asm/arch_timer.h>
#include <asm/virt.h>
#endif

/* Only Rust calls these, so there is no header with their prototypes. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wmissing-declarations"

const u32 rust_fprof_pid_limit = PID_MAX_LIMIT;
const u32 rust_fprof_nmi_mask = NMI_MASK;
const u32 rust_fprof_hardirq_mask = HARDIRQ_MASK;
const u32 rust_fprof_hardirq_offset = HARDIRQ_OFFSET;
const u32 rust_fprof_interrupt_mask = NMI_MASK | HARDIRQ_MASK | SOFTIRQ_OFFSET;
const u32 rust_fprof_softirq_offset = SOFTIRQ_OFFSET;
const u32 rust_fprof_softirq_mask = SOFTIRQ_MASK;
const u32 rust_fprof_thread_size = THREAD_SIZE;
const u32 rust_fprof_tick_ns = TICK_NSEC;

/* CPUs */

DEFINE_PER_CPU(void *, rust_fprof_pointers[5]);

void **rust_fprof_pointers_of(unsigned int cpu)
{
	return per_cpu_ptr(&rust_fprof_pointers[0], cpu);
}

void rust_fprof_preemption_point(void)
{
	preempt_disable_notrace();
	preempt_enable_notrace();
}

bool rust_fprof_irqs_disabled(void)
{
	return irqs_disabled();
}

unsigned long rust_fprof_irq_save(void)
{
	unsigned long flags;

	raw_local_irq_save(flags);
	return flags;
}

void rust_fprof_irq_restore(unsigned long flags)
{
	raw_local_irq_restore(flags);
}

struct pt_regs *rust_fprof_irq_regs(void)
{
	return get_irq_regs();
}

/* Returns 0 if the word cannot be read. copy_from_kernel_nofault() is traceable. */
unsigned long rust_fprof_peek(unsigned long address)
{
	unsigned long word;

	__get_kernel_nofault(&word, (void *)address, unsigned long, fault);
	return word;
fault:
	return 0;
}

u64 rust_fprof_local_clock(void)
{
	/* local_clock() is then a function, and can be traced. */
	if (IS_ENABLED(CONFIG_HAVE_UNSTABLE_SCHED_CLOCK))
		return sched_clock_cpu(raw_smp_processor_id());
	return local_clock();
}

#ifdef CONFIG_ARM64
bool rust_fprof_counter_has_erratum(unsigned int cpu)
{
#ifdef CONFIG_ARM_ARCH_TIMER_OOL_WORKAROUND
	return per_cpu(timer_unstable_counter_workaround, cpu);
#else
	return false;
#endif
}

bool rust_fprof_runs_at_el2(void)
{
	return is_kernel_in_hyp_mode();
}

unsigned long rust_fprof_counter_reader(void)
{
	return (unsigned long)arch_timer_read_counter;
}
#endif

void rust_fprof_on_some_cpus(smp_cond_func_t is_wanted, smp_call_func_t func, void *info)
{
	on_each_cpu_cond(is_wanted, func, info, true);
}

void rust_fprof_cpus_read_lock(void)
{
	cpus_read_lock();
}

void rust_fprof_cpus_read_unlock(void)
{
	cpus_read_unlock();
}

void rust_fprof_cpu_hotplug_disable(void)
{
	cpu_hotplug_disable();
}

void rust_fprof_cpu_hotplug_enable(void)
{
	cpu_hotplug_enable();
}

struct syscore *rust_fprof_syscore_alloc(int (*suspend)(void *), void (*resume)(void *))
{
	struct {
		struct syscore syscore;
		struct syscore_ops ops;
	} *both = kzalloc(sizeof(*both), GFP_KERNEL);

	if (!both)
		return NULL;
	both->ops.suspend = suspend;
	both->ops.resume = resume;
	both->syscore.ops = &both->ops;
	return &both->syscore;
}

void rust_fprof_synchronize_rcu(bool expedited)
{
	if (expedited)
		synchronize_rcu_expedited();
	else
		synchronize_rcu();
}

void rust_fprof_synchronize_callbacks(void)
{
	tracepoint_synchronize_unregister();
	synchronize_rcu_tasks();
}

/* Memory and work. A negative CPU is any. */

void *rust_fprof_vzalloc_near(unsigned long size, int cpu)
{
	return vzalloc_node(size, cpu < 0 ? NUMA_NO_NODE : cpu_to_node(cpu));
}

void *rust_fprof_kzalloc_near(unsigned long size, int cpu)
{
	return kzalloc_node(size, GFP_KERNEL, cpu < 0 ? NUMA_NO_NODE : cpu_to_node(cpu));
}

struct workqueue_struct *rust_fprof_alloc_workqueue(void)
{
	return alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND | WQ_HIGHPRI, 1);
}

void rust_fprof_init_work(struct work_struct *work, work_func_t func)
{
	INIT_WORK(work, func);
}

void rust_fprof_queue_work(struct workqueue_struct *queue, struct work_struct *work)
{
	queue_work(queue, work);
}

/* Tasks */

typedef void (*thread_visitor_t)(struct task_struct *thread, void *cookie);

void rust_fprof_visit_threads(thread_visitor_t visit, void *cookie)
{
	struct task_struct *process, *thread;

	guard(rcu)();
	for_each_process_thread(process, thread)
		visit(thread, cookie);
}

struct pt_regs *rust_fprof_user_regs(struct task_struct *task)
{
	return is_user_task(task) ? task_pt_regs(task) : NULL;
}

#ifdef CONFIG_CGROUPS
/* The checked RCU accessors call into lockdep, which is traceable. */

struct cgroup *rust_fprof_task_cgroup(struct task_struct *task)
{
	return rcu_dereference_raw(task->cgroups)->dfl_cgrp;
}

int rust_fprof_cgroup_level(struct cgroup *cgroup)
{
	return cgroup->level;
}

struct cgroup *rust_fprof_cgroup_ancestor(struct cgroup *cgroup, int level)
{
	return cgroup_ancestor(cgroup, level);
}

const char *rust_fprof_cgroup_name(struct cgroup *cgroup)
{
	return rcu_dereference_raw(cgroup->kn->name);
}

bool rust_fprof_cgroup_is_removed(struct cgroup *cgroup)
{
	return !(READ_ONCE(cgroup->self.flags) & CSS_ONLINE);
}

void rust_fprof_cgroup_put(struct cgroup *cgroup)
{
	cgroup_put(cgroup);
}
#endif

/* Hooks */

const u32 rust_fprof_filter_entry_size = sizeof(struct ftrace_func_entry);

struct ftrace_ops *rust_fprof_ops_alloc(ftrace_func_t func, unsigned long trampoline)
{
	struct ftrace_ops *ops = kzalloc(sizeof(*ops), GFP_KERNEL);

	if (ops) {
		ops->func = func;
		ops->trampoline = trampoline;
	}
	return ops;
}

/* A user of fgraph is called through the trampoline of fgraph's own ops. */
unsigned long rust_fprof_ops_trampoline(struct ftrace_ops *ops, unsigned long *size)
{
	ops = ops->managed ?: ops;
	*size = ops->trampoline_size;
	return ops->trampoline;
}

#ifdef CONFIG_FUNCTION_GRAPH_TRACER
struct fgraph_ops *rust_fprof_fgraph_alloc(trace_func_graph_ent_t entry,
					   trace_func_graph_ret_t exit)
{
	struct fgraph_ops *gops = kzalloc(sizeof(*gops), GFP_KERNEL);

	if (gops) {
		gops->entryfunc = entry;
		gops->retfunc = exit;
	}
	return gops;
}

struct ftrace_ops *rust_fprof_fgraph_ops(struct fgraph_ops *gops)
{
	return &gops->ops;
}
#endif

#ifdef FAST_PATH_PATCH
void rust_fprof_fgraph_set_fast(struct fgraph_ops *gops, fgraph_fast_ent_t entry,
				fgraph_fast_ret_t exit)
{
	gops->fast_entryfunc = entry;
	gops->fast_retfunc = exit;
}
#endif

#ifdef CONFIG_FPROBE
const u32 rust_fprof_fprobe_node_size = sizeof(struct fprobe_hlist_node);

struct fprobe *rust_fprof_fprobe_alloc(fprobe_entry_cb entry,
				       fprobe_exit_cb exit)
{
	struct fprobe *probe = kzalloc(sizeof(*probe), GFP_KERNEL);

	if (probe) {
		probe->entry_handler = entry;
		probe->exit_handler = exit;
	}
	return probe;
}

unsigned long rust_fprof_fprobe_missed(struct fprobe *probe)
{
	return READ_ONCE(probe->nmissed);
}
#endif

/* Sampling */

#ifdef CONFIG_PERF_EVENTS
int rust_fprof_may_sample(void)
{
#ifdef HAVE_PERF_ALLOW_CPU
	return perf_allow_cpu();
#else
	/* A module cannot read perf_event_paranoid, so it assumes the worst. */
	return perfmon_capable() ? perf_allow_kernel() : -EACCES;
#endif
}

struct perf_event *rust_fprof_counter_create(u32 type, u64 config, u64 period, int cpu,
					     perf_overflow_handler_t handler)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = type,
		.config = config,
		.pinned = 1,
		.sample_period = period,
	};

	return perf_event_create_kernel_counter(&attr, cpu, NULL, handler, NULL);
}

bool rust_fprof_counter_can_sample(struct perf_event *event)
{
	return READ_ONCE(event->state) == PERF_EVENT_STATE_ACTIVE &&
	       !(event->pmu->capabilities & PERF_PMU_CAP_NO_INTERRUPT);
}

u64 rust_fprof_counter_count(struct perf_event *event)
{
	return local64_read(&event->count);
}

bool rust_fprof_counter_is_software(struct perf_event *event)
{
	/* perf gives cpu-clock another attr.type, that of its own PMU. */
	return is_software_event(event);
}
#endif

bool rust_fprof_regs_irqs_disabled(struct pt_regs *regs)
{
	return regs_irqs_disabled(regs);
}

bool rust_fprof_user_mode(struct pt_regs *regs)
{
	return user_mode(regs);
}

#ifdef CONFIG_X86
bool rust_fprof_user_64bit_mode(struct pt_regs *regs)
{
	return user_64bit_mode(regs);
}

/* Without regs, it starts here. Returns false if the unwinder lost its way. */
bool rust_fprof_unwind(struct pt_regs *regs,
		       bool (*consume)(void *, unsigned long, bool),
		       void *cookie)
{
	struct unwind_state state;

	for (unwind_start(&state, current, regs, NULL); !unwind_done(&state);
	     unwind_next_frame(&state)) {
		if (!consume(cookie, unwind_get_return_address(&state),
			     unwind_get_entry_regs(&state, NULL)))
			break;
		/* ORC also sets it when it follows a frame pointer, as through BPF code. */
		state.error = false;
	}
	return !unwind_error(&state);
}
#endif

/* Files */

struct dentry *rust_fprof_lookup(struct dentry *parent, const char *name)
{
	return lookup_noperm_positive_unlocked(&QSTR(name), parent);
}

struct dentry *rust_fprof_dget(struct dentry *dentry)
{
	return dget(dentry);
}

int rust_fprof_tracefs_locked_down(void)
{
	return security_locked_down(LOCKDOWN_TRACEFS);
}

bool rust_fprof_try_module_get(void)
{
	return try_module_get(THIS_MODULE);
}
