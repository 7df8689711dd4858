// SPDX-License-Identifier: GPL-2.0

//! The kernel's types and exports that `kernel::bindings` lacks, or has only by way of an unrelated
//! header. `assumptions.c` fails the build if the kernel declares one differently.
//!
//! The types have their C names, because CFI hashes those into the type of a callback.

#![allow(dead_code)] // Which of them are used depends on the kernel's configuration.
#![allow(non_camel_case_types)]

use kernel::{
    bindings::{dentry, file_operations, pt_regs, swap_r_func_t, task_struct, umode_t},
    prelude::*,
};

macro_rules! opaque_structs {
    ($($name:ident),*) => {$(
        #[repr(C)]
        pub(super) struct $name([u8; 0]);
    )*};
}

opaque_structs!(cgroup, syscore, perf_event, perf_sample_data);
opaque_structs!(fgraph_ops, fprobe, ftrace_ops, ftrace_regs);

#[repr(C, packed)]
pub(super) struct ftrace_graph_ent {
    pub(super) func: c_ulong,
    pub(super) depth: c_long,
}

/// Its first fields.
#[repr(C, packed)]
pub(super) struct ftrace_graph_ret {
    func: c_ulong,
    #[cfg(CONFIG_FUNCTION_GRAPH_RETVAL)]
    retval: c_ulong,
    pub(super) depth: c_int,
}

pub(super) const KSYM_NAME_LEN: usize = 512;

pub(super) type ftrace_func_t =
    unsafe extern "C" fn(c_ulong, c_ulong, *mut ftrace_ops, *mut ftrace_regs);
pub(super) type trace_func_graph_ent_t =
    unsafe extern "C" fn(*mut ftrace_graph_ent, *mut fgraph_ops, *mut ftrace_regs) -> c_int;
pub(super) type trace_func_graph_ret_t =
    unsafe extern "C" fn(*mut ftrace_graph_ret, *mut fgraph_ops, *mut ftrace_regs);
pub(super) type fgraph_fast_ent_t =
    unsafe extern "C" fn(c_ulong, c_ulong, *mut ftrace_ops, *mut ftrace_regs) -> bool;
pub(super) type fgraph_fast_ret_t = unsafe extern "C" fn(*mut ftrace_regs, c_ulong);
pub(super) type fprobe_entry_cb =
    unsafe extern "C" fn(*mut fprobe, c_ulong, c_ulong, *mut ftrace_regs, *mut c_void) -> c_int;
pub(super) type fprobe_exit_cb =
    unsafe extern "C" fn(*mut fprobe, c_ulong, c_ulong, *mut ftrace_regs, *mut c_void);
pub(super) type perf_overflow_handler_t =
    unsafe extern "C" fn(*mut perf_event, *mut perf_sample_data, *mut pt_regs);

#[allow(improper_ctypes)] // The bindings have empty structures, which only travel by pointer.
unsafe extern "C" {
    pub(super) fn register_ftrace_function(ops: *mut ftrace_ops) -> c_int;
    pub(super) fn unregister_ftrace_function(ops: *mut ftrace_ops) -> c_int;
    pub(super) fn ftrace_set_filter_ips(
        ops: *mut ftrace_ops,
        ips: *mut c_ulong,
        count: c_uint,
        remove: c_int,
        reset: c_int,
    ) -> c_int;
    pub(super) fn ftrace_ops_set_global_filter(ops: *mut ftrace_ops);
    pub(super) fn ftrace_free_filter(ops: *mut ftrace_ops);

    pub(super) fn register_ftrace_graph(ops: *mut fgraph_ops) -> c_int;
    pub(super) fn unregister_ftrace_graph(ops: *mut fgraph_ops);
    pub(super) fn fgraph_uses_fast_path(ops: *mut fgraph_ops) -> bool;
    pub(super) safe fn ftrace_graph_sleep_time() -> bool;
    pub(super) static mut tracing_thresh: c_ulong;

    pub(super) fn register_fprobe_ips(probe: *mut fprobe, ips: *mut c_ulong, count: c_int)
        -> c_int;
    pub(super) fn unregister_fprobe(probe: *mut fprobe) -> c_int;

    pub(super) fn perf_event_release_kernel(event: *mut perf_event) -> c_int;
    pub(super) fn cgroup_get_from_path(path: *const c_char) -> *mut cgroup;
    pub(super) fn register_syscore(syscore: *mut syscore);
    pub(super) fn unregister_syscore(syscore: *mut syscore);
    pub(super) fn sprint_symbol(buffer: *mut c_char, address: c_ulong) -> c_int;
    pub(super) fn stack_trace_save(store: *mut c_ulong, size: c_uint, skip: c_uint) -> c_uint;
    pub(super) fn stack_trace_save_tsk(
        task: *mut task_struct,
        store: *mut c_ulong,
        size: c_uint,
        skip: c_uint,
    ) -> c_uint;
    pub(super) fn filter_irq_stacks(entries: *mut c_ulong, count: c_uint) -> c_uint;
    pub(super) fn glob_match(pattern: *const c_char, text: *const c_char) -> bool;
    pub(super) fn sort_r_nonatomic(
        start: *mut c_void,
        count: usize,
        size: usize,
        compare: unsafe extern "C" fn(*const c_void, *const c_void, *const c_void) -> c_int,
        swap: swap_r_func_t,
        data: *const c_void,
    );
    pub(super) fn tracefs_create_file(
        name: *const c_char,
        mode: umode_t,
        parent: *mut dentry,
        data: *mut c_void,
        fops: *const file_operations,
    ) -> *mut dentry;
}
