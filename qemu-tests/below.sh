#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# below, max_depth and stacks: which calls count, and what they are shown below.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

# profile_caller MODE [SETTING=VALUE]...
profile_caller() {
	name_task caller
	profile "$@"
}

only_calls_within_count() {
	profile_caller "$1" below=fx_hides
	fixture hidden 10
	fixture leaf 100
	fixture branch 3 0
	stop
	expect_hits fx_hides=10 fx_leaf=10 fx_left=40 fx_right=30
	expect_no_loss_but lost_throttled
}

function_is_directly_below_its_task() {
	profile_caller "$1" below=fx_bar
	fixture nest 0 0 0
	stop
	expect_calls 'caller;fx_bar'{,';fx_baz'}=1
}

function_is_hooked_whatever_the_filter() {
	profile "$1" filter=fx_baz below=fx_foo
	fixture nest 0 0 0
	expect_hits fx_foo=1 fx_baz=1
}

depth_counts_from_the_outermost() {
	profile "$1" below=fx_recurse max_depth=3
	fixture recurse 10 0
	fixture recurse 2 0
	fixture leaf 1
	expect_hits fx_recurse=5
}

depth_works_alone() {
	profile "$1" max_depth=2
	fixture nest 0 0 0
	fixture leaf 5
	expect_hits fx_foo=1 fx_bar=1 fx_leaf=5
}

deeper_time_stays_in_the_last_level() {
	profile_caller "$1" 'filter=fx_* schedule*' below=fx_nap max_depth=1
	fixture nap 0 50000
	stop
	read_path_times
	expect_paths path_ns '^caller;fx_nap;\[sleep\]$' -ge 49000000
	expect_paths path_ns 'schedule' -eq 0
}

interrupt_stays_apart() {
	profile_caller "$1" below=fx_interrupted
	fixture hardirq 3 100
	stop
	read_path_calls
	expect "${path_calls[caller;fx_interrupted]}" -eq 3
	expect_paths path_calls '^caller;.*fx_handler' -eq 0
}

function_of_a_later_module_counts_and_outlives_it() {
	start "mode=$1" 'filter=fx_*' 'below=fx_*:mod:fprof_plugin_a'
	load_plugin plugin_a
	call_plugin plugin_a 7
	unload_plugin plugin_a
	fixture leaf 1
	stop
	read_tables
	expect "${functions[*]}" = fx_plugin_a
	expect "${hits[fx_plugin_a]}" -eq 7
}

modes_refuse_what_they_cannot_do() {
	local pair

	for pair in sample:below=fx_leaf sample:max_depth=1 time:stacks=1 paths:stacks=1 \
		count:keep_slowest=1 paths:keep_failed=1; do
		reset_profiler
		expect_refusal EINVAL start "mode=${pair%%:*}" "${pair#*:}"
		expect_match "$log" "needs a mode .*, and not ${pair%%:*}"
	done
}

stacks_go_through_unhooked_functions() {
	profile_caller "$1" filter=fx_baz stacks=1
	fixture nest 0 0 0
	fixture nest 0 0 0
	stop
	expect_hits fx_baz=2
	read_path_calls
	expect_paths path_calls "^caller;.*$syscall_entry;.*;vfs_write;.*;fx_foo;fx_bar;fx_baz$" -eq 2
}

stacks_cross_interrupts() {
	profile_caller "$1" filter=fx_handler stacks=1
	fixture softirq 3 0
	fixture hardirq 2 0
	stop
	read_path_calls
	expect_paths path_calls '^caller;.*;fx_interrupted;.*;handle_softirqs;.*;fx_handler$' -eq 3
	expect_paths path_calls '^caller;.*;fx_interrupted;.*;irq_work_[a-z_]*;.*fx_handler$' -eq 2
}

hooked_callers_keep_their_callees() {
	profile_caller graph stacks=1
	fixture nest 0 1000 2000
	fixture tail_call 4
	stop
	read_path_calls
	expect_paths path_calls ';vfs_write;.*;fx_foo;fx_bar;fx_baz$' -eq 1
	expect_paths path_calls ';vfs_write;.*;fx_tail_caller;fx_tail_callee$' -eq 4
	read_report
	expect "${report[fx_foo.total_ns]}" -ge 3000000
}

stack_follows_a_migration() {
	fixture pin 0
	profile_caller graph filter=fx_migrate stacks=1
	fixture migrate 1 2000
	stop
	read_path_calls
	expect_paths path_calls ';vfs_write;.*;fx_migrate$' -eq 1
}

threads_are_chosen_alone() {
	local threads ids

	two-threads "$fixture_files/command" 'leaf 1' 'leaf 10' &
	threads=$!
	wait_until is_stopped "$threads"
	ids=("/proc/$threads"/task/*)
	hold eval 'fixture leaf 100; (fixture leaf 1000)'
	profile "$1" "threads=${ids[-1]##*/} $held"
	resume "$threads" "$held"
	read_tables
	expect "${hits[fx_leaf]}" -eq 101
}

test_case only_calls_within_count "${hooked_modes[@]}"
test_case function_is_directly_below_its_task graph paths
test_case function_is_hooked_whatever_the_filter count time
test_case depth_counts_from_the_outermost "${hooked_modes[@]}"
test_case depth_works_alone count graph
test_case deeper_time_stays_in_the_last_level graph paths
test_case interrupt_stays_apart graph paths
test_case function_of_a_later_module_counts_and_outlives_it count graph
test_case modes_refuse_what_they_cannot_do
test_case stacks_go_through_unhooked_functions count graph
test_case stacks_cross_interrupts count graph
test_case hooked_callers_keep_their_callees
test_case stack_follows_a_migration
test_case threads_are_chosen_alone count time
run_cases
