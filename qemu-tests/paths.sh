#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# paths mode: callers that are inferred from the stack, and time from samples.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

profile_caller() {
	name_task caller
	profile paths "$@"
}

# Only the fixture has tail calls on arm64, where they pass for calls of the caller's caller.
has_tail_calls() {
	[[ $HOSTTYPE == x86_64 ]]
}

indirect_calls_are_told_from_tail_calls() {
	local first=aliased

	profile_caller
	fixture dispatch 100
	stop
	# The compiler decides by which of its names that function is known.
	read_tables
	[[ ${hits[fx_aliased]:-} ]] || first='alias'
	if has_tail_calls; then
		expect_calls 'caller;fx_'{"$first",jumper,'jumper;fx_leaf',leaf}=100
	else
		expect_calls 'caller;fx_'{"$first"=100,jumper=100,leaf=200}
	fi
}

unhookable_caller_is_passed_over() {
	profile_caller
	fixture hidden 100
	stop
	read_path_calls
	expect_paths path_calls 'fx_leaf$' -eq 100
	expect "${path_calls[caller;fx_hides;fx_leaf]}" -eq 100
}

interrupt_has_its_own_root() {
	profile_caller
	fixture "$1" 3 200
	stop
	expect_calls 'caller;fx_interrupted=3' "[$1];fx_handler=3" "[$1];fx_handler;fx_leaf=3"
}

path_follows_a_migration() {
	fixture pin 0
	profile_caller
	fixture migrate 1 2000
	fixture migrate 2 2000
	stop
	expect_calls 'caller;fx_migrate=2' 'caller;fx_migrate;fx_leaf=4'
}

calls_too_deep_keep_their_hits() {
	profile_caller
	fixture recurse 150 0
	stop
	expect_hits fx_recurse=150
	expect_status lost_paths=25
	read_path_calls
	expect_paths path_calls 'fx_recurse;\[lost\]$' -eq 25
}

another_tracer_leaves_the_paths_alone() {
	local callee='caller;fx_tail_callee'

	! has_tail_calls || callee='caller;fx_tail_caller;fx_tail_callee'
	set_global_filter 'fx_*'
	set_tracer "$1"
	profile_caller
	fixture branch 2 0
	# It fails, since its return addresses differ under function_graph.
	fixture tail_call 1 || true
	stop
	expect_calls 'caller;fx_'{left,right}{,';fx_left',';fx_right'}=1 \
		'caller;fx_tail_caller=1' "$callee=1"
}

# Nothing in it depends on time, or sleeps.
steady_work() {
	local i

	for i in {1..40}; do
		echo "$i" >"$tmp/file"
		slurp "$tmp/file"
		[[ -e $tmp/missing || -d $tmp ]]
	done
}

# paths_of_steady_work MODE ARRAY
paths_of_steady_work() {
	hold steady_work
	start "mode=$1" 'filter=*' "pids=$held"
	resume "$held"
	stop
	read_folded "$2" --weight calls --task caller
}

# Allocators and the scheduler differ from run to run, and so does all below a preemption.
all_functions_have_the_paths_of_graph_mode() {
	local -A exact inferred
	local path calls=0 strays=0
	local unsteady='alloc|free|slab|rcu|sched|_rq|fair|memcg|cgroup|lru|fault|percpu|fpu|timer|\['

	name_task caller
	fixture pin 0
	steady_work
	paths_of_steady_work graph exact
	paths_of_steady_work paths inferred
	for path in "${!exact[@]}"; do
		[[ $path =~ sys_(openat|read|write|newfstatat|close)\; && ! $path =~ $unsteady ]] || continue
		((${exact[$path]} % 40 == 0)) || continue
		((calls += ${exact[$path]}))
		((${inferred[$path]:-0} >= ${exact[$path]})) || {
			echo "$path: ${exact[$path]} and ${inferred[$path]:-0}"
			((strays += ${exact[$path]} - ${inferred[$path]:-0}))
		}
	done
	expect "$calls" -ge 4000
	expect $((1000 * strays)) -le "$calls"
}

# The kernel moves its stack at each, and leaves the calls of the last fault intact in the gap.
system_calls_are_outermost() {
	local _

	name_task caller
	start mode=paths 'filter=*' "pids=$BASHPID"
	for _ in {1..20}; do (:); done
	stop
	read_path_calls
	expect "${path_calls[caller;__x64_sys_exit_group]}" -ge 20
	expect_paths path_calls '^caller;.*;__x64_sys_[^;]*$' -eq 0
}

time_is_sampled_and_goes_to_tail_callers_too() {
	profile_caller 'filter=fx_* *sys_write ksys_write'
	fixture nest 0 100000 200000
	stop
	read_report
	read_fixture
	expect_between $((${reading[fx_baz.inner]} / 3)) "${report[fx_baz.total_ns]}" \
		$((${reading[fx_foo.outer]} * 11 / 10))
	expect "${report[fx_bar.self_ns]}" -gt 0
	expect "${report[${sys}_write.total_ns]}" -ge "${report[fx_foo.total_ns]}"
	expect "${report[fx_foo.total_ns]}" -ge "${report[fx_bar.total_ns]}"
}

sleep_is_exact_and_below_its_call() {
	profile_caller
	fixture nap 1000 50000
	stop
	read_report
	read_fixture
	expect_ns "${reading[asleep]}" "${report[fx_nap.off_cpu_ns]}" "${reading[fx_nap.outer]}"
}

compute() {
	local i

	for ((i = 0; i < 5000; i++)); do :; done
}

# wait_in_pipe NAME
wait_in_pipe() {
	name_task "$1"
	read -r _ <>"$tmp/$1"
}

is_waiting_in_pipe() {
	[[ $(<"/proc/$1/wchan") == *pipe_read ]]
}

# One task waits for all of the run, and one for its first part.
all_of_a_tasks_time_shows() {
	local endless ending name whole

	mkfifo "$tmp/endless" "$tmp/ending"
	wait_in_pipe endless &
	endless=$!
	wait_in_pipe ending &
	ending=$!
	name_task caller
	hold compute
	wait_until is_waiting_in_pipe "$endless"
	wait_until is_waiting_in_pipe "$ending"
	start "mode=$1" "filter=$2" overhead=subtract "pids=$endless $ending $held"
	resume "$held"
	pause 0.1
	echo >"$tmp/ending"
	wait_for "$ending"
	stop

	read_info
	read_path_times
	for name in ending endless; do
		expect_paths path_ns "^$name;.*;vfs_read;.*pipe_read;.*\[sleep\]" -ge 100000000
	done
	expect_between $((info[duration_ns] * 9 / 10)) "$sum" $((info[duration_ns] * 11 / 10))

	read_folded path_ns --weight time --on-cpu
	sum_paths path_ns '^caller;'
	whole=$sum
	sum_paths path_ns "^caller;.*${sys}_"
	expect $((whole - sum)) -ge 10000000
}

time_is_whole_by_samples() {
	all_of_a_tasks_time_shows paths "${sys}_*"
}

time_is_whole_by_returns() {
	all_of_a_tasks_time_shows graph '*'
}

test_case indirect_calls_are_told_from_tail_calls
test_case unhookable_caller_is_passed_over
test_case interrupt_has_its_own_root hardirq nmi
test_case path_follows_a_migration
test_case calls_too_deep_keep_their_hits
test_case another_tracer_leaves_the_paths_alone function function_graph
test_case all_functions_have_the_paths_of_graph_mode
test_case --needs CONFIG_X86_64 system_calls_are_outermost
test_case time_is_sampled_and_goes_to_tail_callers_too
test_case sleep_is_exact_and_below_its_call
test_case time_is_whole_by_samples
test_case time_is_whole_by_returns
run_cases
