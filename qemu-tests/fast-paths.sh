#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The module's own trampoline, and fgraph's fast path: that they are taken, and left when shared.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

has_own_trampoline() {
	grep -q "^$1 .*tramp: .*rust_fprof_.*_trampoline" "$tracing/enabled_functions"
}

trampoline_is_used_while_alone() {
	set_global_filter fx_leaf
	profile "$1" 'filter=fx_leaf fx_spin'
	has_own_trampoline fx_leaf
	fixture leaf 100
	set_tracer function
	has_own_trampoline fx_spin
	! has_own_trampoline fx_leaf || fail 'the function tracer is bypassed'
	fixture leaf 10
	expect_traced 10
	set_tracer nop
	has_own_trampoline fx_leaf
	fixture leaf 1
	expect_hits fx_leaf=111
}

hooks_keep_arguments_and_reschedule() {
	profile "$1" filter=fx_arguments
	fixture overdue 100
	expect_hits fx_arguments=200
	expect_no_loss
}

has_sampled_the_hook() {
	fixture leaf 1000000
	read_path_calls
	sum_paths path_calls ';fx_leaf;\[rust_fprof\]$'
	((sum >= 20))
}

chains_from_the_trampoline_are_whole() {
	name_task caller
	profile count filter=fx_leaf sample_hz=4000 overhead=measure "pids=$BASHPID"
	wait_until has_sampled_the_hook
	local in_hook=$sum

	expect_paths path_calls '^caller;.*;vfs_write;.*;fx_leaf;\[rust_fprof\]$' -eq "$in_hook"
	expect_paths path_calls 'truncated.*\[rust_fprof\]' -eq 0
}

# Each group of sleepers enters by one path of fgraph's, and returns by the other.
calls_outlast_a_change_of_path() {
	set_global_filter fx_wait
	profile "$1" filter=fx_wait
	expect_status fast_path=1
	fixture sleepers 3 1
	set_tracer function_graph
	expect_status fast_path=0
	fixture release
	expect "$(grep -c fx_wait "$tracing/trace")" -eq 0

	fixture sleepers 4 1
	expect "$(grep -c fx_wait "$tracing/trace")" -eq 4
	set_tracer nop
	expect_status fast_path=1
	fixture release
	stop
	read_report
	expect "${report[fx_wait.hits]}" -eq 7
	expect "${report[fx_wait.finished]}" -eq 7
	expect_no_loss
}

later_user_takes_over_the_fast_path() {
	set_global_filter fx_leaf
	set_tracer function_graph
	profile time
	expect_status fast_path=0
	set_tracer nop
	expect_status fast_path=1
	fixture leaf 10
	stop
	expect_hits fx_leaf=10

	set_tracer function_graph
	fixture leaf 3
	expect_traced 3
}

stack_traces_see_through_the_fast_path() {
	profile time 'filter=fx_wait schedule'
	expect_status fast_path=1
	fixture sleepers 1 1
	slurp "/proc/$(grep -lx sleeper /proc/[0-9]*/comm | cut -d/ -f3)/stack"
	expect_match "$text" 'fx_wait.*sleeper.*kthread'
	[[ $text != *return_to_handler* ]] || fail "a return address is missing from: $text"
}

fast_path_withholds_no_return() {
	profile time
	fixture withhold_return 10
	stop
	expect_hits fx_withheld=10
	expect_no_loss
}

test_case --needs CONFIG_X86_64 trampoline_is_used_while_alone count paths
test_case hooks_keep_arguments_and_reschedule "${hooked_modes[@]}"
test_case --needs CONFIG_UNWINDER_ORC chains_from_the_trampoline_are_whole
file_needs+=(fast-path)
test_case calls_outlast_a_change_of_path "${timed_modes[@]}"
test_case later_user_takes_over_the_fast_path
test_case stack_traces_see_through_the_fast_path
test_case fast_path_withholds_no_return
run_cases
