// SPDX-License-Identifier: GPL-2.0

//! The contents of `shims.c`.

#![allow(dead_code)] // Which of them are used depends on the kernel's configuration.

use super::exports::*;
use kernel::{
    bindings::{dentry, pt_regs, task_struct, work_struct, workqueue_struct},
    prelude::*,
};

/// The length of `rust_fprof_pointers`.
pub(super) const PER_CPU_POINTERS: usize = 5;

#[allow(improper_ctypes)] // The bindings have empty structures, which only travel by pointer.
unsafe extern "C" {
    pub(super) safe static rust_fprof_pid_limit: u32;
    pub(super) safe static rust_fprof_nmi_mask: u32;
    pub(super) safe static rust_fprof_hardirq_mask: u32;
    pub(super) safe static rust_fprof_hardirq_offset: u32;
    pub(super) safe static rust_fprof_interrupt_mask: u32;
    pub(super) safe static rust_fprof_softirq_offset: u32;
    pub(super) safe static rust_fprof_softirq_mask: u32;
    pub(super) safe static rust_fprof_thread_size: u32;
    pub(super) safe static rust_fprof_tick_ns: u32;

    pub(super) static rust_fprof_pointers: [*mut c_void; PER_CPU_POINTERS];
    pub(super) fn rust_fprof_pointers_of(cpu: c_uint) -> *mut *mut c_void;
    pub(super) safe fn rust_fprof_preemption_point();
    pub(super) safe fn rust_fprof_irqs_disabled() -> bool;
    pub(super) safe fn rust_fprof_irq_save() -> c_ulong;
    pub(super) fn rust_fprof_irq_restore(flags: c_ulong);
    pub(super) safe fn rust_fprof_irq_regs() -> *mut pt_regs;
    pub(super) fn rust_fprof_peek(address: c_ulong) -> c_ulong;
    pub(super) safe fn rust_fprof_local_clock() -> u64;
    pub(super) fn rust_fprof_on_some_cpus(
        is_wanted: unsafe extern "C" fn(c_int, *mut c_void) -> bool,
        func: unsafe extern "C" fn(*mut c_void),
        info: *mut c_void,
    );
    pub(super) safe fn rust_fprof_cpus_read_lock();
    pub(super) fn rust_fprof_cpus_read_unlock();
    pub(super) safe fn rust_fprof_cpu_hotplug_disable();
    pub(super) fn rust_fprof_cpu_hotplug_enable();
    pub(super) safe fn rust_fprof_syscore_alloc(
        suspend: unsafe extern "C" fn(*mut c_void) -> c_int,
        resume: unsafe extern "C" fn(*mut c_void),
    ) -> *mut syscore;
    pub(super) safe fn rust_fprof_synchronize_rcu(expedited: bool);
    pub(super) safe fn rust_fprof_synchronize_callbacks();

    pub(super) fn rust_fprof_vzalloc_near(size: c_ulong, cpu: c_int) -> *mut c_void;
    pub(super) fn rust_fprof_kzalloc_near(size: c_ulong, cpu: c_int) -> *mut c_void;
    pub(super) safe fn rust_fprof_alloc_workqueue() -> *mut workqueue_struct;
    pub(super) fn rust_fprof_init_work(
        work: *mut work_struct,
        func: unsafe extern "C" fn(*mut work_struct),
    );
    pub(super) fn rust_fprof_queue_work(queue: *mut workqueue_struct, work: *mut work_struct);

    pub(super) fn rust_fprof_visit_threads(
        visit: unsafe extern "C" fn(*mut task_struct, *mut c_void),
        cookie: *mut c_void,
    );
    pub(super) fn rust_fprof_user_regs(task: *mut task_struct) -> *mut pt_regs;
    pub(super) fn rust_fprof_task_cgroup(task: *mut task_struct) -> *mut cgroup;
    pub(super) fn rust_fprof_cgroup_level(cgroup: *mut cgroup) -> c_int;
    pub(super) fn rust_fprof_cgroup_ancestor(cgroup: *mut cgroup, level: c_int) -> *mut cgroup;
    pub(super) fn rust_fprof_cgroup_name(cgroup: *mut cgroup) -> *const c_char;
    pub(super) fn rust_fprof_cgroup_is_removed(cgroup: *mut cgroup) -> bool;
    pub(super) fn rust_fprof_cgroup_put(cgroup: *mut cgroup);

    pub(super) safe static rust_fprof_filter_entry_size: u32;
    pub(super) safe fn rust_fprof_ops_alloc(
        func: ftrace_func_t,
        trampoline: c_ulong,
    ) -> *mut ftrace_ops;
    pub(super) fn rust_fprof_ops_trampoline(ops: *mut ftrace_ops, size: *mut c_ulong) -> c_ulong;
    pub(super) safe fn rust_fprof_fgraph_alloc(
        entry: trace_func_graph_ent_t,
        exit: trace_func_graph_ret_t,
    ) -> *mut fgraph_ops;
    pub(super) fn rust_fprof_fgraph_ops(gops: *mut fgraph_ops) -> *mut ftrace_ops;
    pub(super) fn rust_fprof_fgraph_set_fast(
        gops: *mut fgraph_ops,
        entry: fgraph_fast_ent_t,
        exit: fgraph_fast_ret_t,
    );
    pub(super) safe static rust_fprof_fprobe_node_size: u32;
    pub(super) safe fn rust_fprof_fprobe_alloc(
        entry: fprobe_entry_cb,
        exit: fprobe_exit_cb,
    ) -> *mut fprobe;
    pub(super) fn rust_fprof_fprobe_missed(probe: *mut fprobe) -> c_ulong;

    pub(super) safe fn rust_fprof_may_sample() -> c_int;
    pub(super) fn rust_fprof_counter_create(
        kind: u32,
        config: u64,
        period: u64,
        cpu: c_int,
        handler: perf_overflow_handler_t,
    ) -> *mut perf_event;
    pub(super) fn rust_fprof_counter_can_sample(event: *mut perf_event) -> bool;
    pub(super) fn rust_fprof_counter_count(event: *mut perf_event) -> u64;
    pub(super) fn rust_fprof_counter_is_software(event: *mut perf_event) -> bool;
    pub(super) fn rust_fprof_regs_irqs_disabled(regs: *const pt_regs) -> bool;
    pub(super) fn rust_fprof_user_mode(regs: *const pt_regs) -> bool;

    pub(super) fn rust_fprof_lookup(parent: *mut dentry, name: *const c_char) -> *mut dentry;
    pub(super) fn rust_fprof_dget(dentry: *mut dentry) -> *mut dentry;
    pub(super) safe fn rust_fprof_tracefs_locked_down() -> c_int;
    pub(super) safe fn rust_fprof_try_module_get() -> bool;
}
