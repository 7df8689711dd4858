#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The call paths of graph mode, and what paths mode has in common with it.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

# profile_caller [SETTING=VALUE]...
profile_caller() {
	name_task caller
	profile "${mode:-graph}" "$@"
}

# in_paths_mode CASE
in_paths_mode() {
	mode=paths "$1"
}

self_times_add_up_to_totals() {
	profile_caller
	fixture masked nest 1000 3000 2000
	stop
	expect_calls 'caller;fx_foo=1' 'caller;fx_foo;fx_bar=1' 'caller;fx_foo;fx_bar;fx_baz=1'
	read_path_times
	expect_duration "${path_ns[caller;fx_foo]}" fx_foo fx_bar
	expect_duration "${path_ns[caller;fx_foo;fx_bar]}" fx_bar fx_baz
	expect_duration "${path_ns[caller;fx_foo;fx_bar;fx_baz]}" fx_baz
	read_tables
	sum_paths path_ns fx_foo
	expect_ns "${time_ns[fx_foo]}" "$sum" "${time_ns[fx_foo]}"
}

callers_are_told_apart() {
	profile_caller
	fixture branch 2 0
	fixture leaf 3
	expect_calls 'caller;fx_leaf=3' 'caller;fx_'{left,right}{,';fx_left',';fx_right'}=1
}

recursion_counts_once_in_the_total() {
	profile_caller
	fixture masked recurse 5 1000
	stop
	expect_calls caller';fx_recurse'{,';fx_recurse'{,';fx_recurse'{,';fx_recurse'{,';fx_recurse'}}}}=1
	read_path_times
	sum_paths path_ns fx_recurse
	read_report
	expect "${report[fx_recurse.hits]}" -eq 5
	expect "$sum" -ge 4990000
	# The outermost call is the longest.
	expect_ns "${report[fx_recurse.max_ns]}" "$sum" "${report[fx_recurse.max_ns]}"
	expect_ns "$sum" "${report[fx_recurse.self_ns]}" "$sum"
	expect_ns "$sum" "${report[fx_recurse.total_ns]}" "$sum"
}

tail_call_is_a_child() {
	profile_caller
	fixture tail_call 100
	expect_calls 'caller;fx_tail_caller=100' 'caller;fx_tail_caller;fx_tail_callee=100'
}

tasks_of_one_name_share_a_root() {
	profile_caller
	in_task first fixture leaf 1
	in_task first fixture leaf 10
	in_task second fixture leaf 100
	expect_calls 'first;fx_leaf=11' 'second;fx_leaf=100'
}

processes_have_roots_of_their_own() {
	local threads

	two-threads "$fixture_files/command" 'leaf 1' 'leaf 10' &
	threads=$!
	wait_until is_stopped "$threads"
	name_task caller
	hold fixture leaf 100
	profile graph roots=process
	resume "$threads" "$held"
	fixture leaf 1000
	read_path_calls
	expect_paths path_calls "^two-threads.*\<$threads\>.*;fx_leaf$" -eq 11
	expect_paths path_calls "^caller.*\<$held\>.*;fx_leaf$" -eq 100
	expect_paths path_calls "^caller.*\<$BASHPID\>.*;fx_leaf$" -eq 1000
}

child_does_not_inherit_open_calls() {
	profile_caller 'filter=fx_leaf kernel_clone' "pids=$BASHPID"
	(fixture leaf 1)
	stop
	expect_calls 'caller;kernel_clone=1' 'caller;fx_leaf=1'
}

exec_moves_to_the_new_name() {
	ln -s "$(type -P echo)" "$tmp/successor"
	profile_caller
	(fixture leaf 1 && exec "$tmp/successor" leaf 10 >"$fixture_files/command")
	expect_calls 'caller;fx_leaf=1' 'successor;fx_leaf=10'
}

interrupt_has_its_own_root() {
	profile_caller
	fixture "$1" 3 2000
	stop
	expect_calls 'caller;fx_interrupted=3' "[$1];fx_handler=3" "[$1];fx_handler;fx_leaf=3"
	read_path_times
	sum_paths path_ns "^\[$1\];fx_handler"
	expect_duration "$sum" fx_handler
	sum_paths path_ns '^caller;fx_interrupted'
	expect_between 1 "$sum" $((${reading[fx_interrupted.outer]} - ${reading[fx_handler.inner]}))
}

softirq_of_the_task_stays_below_its_call() {
	profile_caller
	fixture softirq 3 100
	stop
	expect_calls 'caller;fx_interrupted'{,';fx_handler'{,';fx_leaf'}}=3
}

storm_leaves_every_call_on_its_path() {
	profile_caller
	fixture pin 1
	fixture storm 500
	in_storm 200 fixture nest 100 100 1000
	fixture calm
	stop
	read_fixture
	read_tables
	read_path_calls
	expect "${path_calls[caller;fx_foo;fx_bar;fx_baz]}" -eq "${hits[fx_baz]}"
	expect_paths path_calls '^\[nmi\];fx_shared$' -eq "${reading[nmis]}"
	# The storm's thread calls its own CPU's handler directly, and any task may run a softirq.
	expect_paths path_calls 'fx_shared$' -eq "${reading[shared_calls]}"
	expect_paths path_calls '^\[(nmi|hardirq|softirq)\];.*;fx_shared$' -eq 0
}

sleep_is_a_node() {
	profile_caller
	fixture nap 1000 50000
	stop
	read_path_times
	read_fixture
	expect_ns "${reading[asleep]}" "${path_ns["caller;fx_nap;[sleep]"]}" \
		$((${reading[fx_nap.outer]} - 1000000))
	expect "${path_ns[caller;fx_nap]}" -ge 990000
	sum_paths path_ns '^caller;fx_nap'
	expect_duration "$sum" fx_nap
}

preemption_is_a_node() {
	fixture pin 1
	repeat true &
	profile_caller
	fixture spin 300000
	stop
	read_path_times
	expect "${path_ns["caller;fx_spin;[preempted]"]}" -ge 1000000
	expect_paths path_ns 'fx_spin;\[sleep\]' -eq 0
	sum_paths path_ns '^caller;fx_spin'
	expect_duration "$sum" fx_spin
}

calls_too_deep_go_under_lost() {
	profile_caller
	fixture recurse 150 0
	stop
	read_status
	read_path_calls
	expect "${status[lost_shadow_stack]}" -gt 0
	expect_paths path_calls 'fx_recurse;\[lost\]$' -eq "${status[lost_shadow_stack]}"
	expect_paths path_calls '(fx_recurse|\[lost\])$' -eq 150
}

path_follows_a_migration() {
	fixture pin 0
	profile_caller
	fixture migrate 1 2000
	fixture migrate 2 2000
	stop
	expect_calls 'caller;fx_migrate=2' 'caller;fx_migrate;fx_leaf=4'
	read_path_times
	sum_paths path_ns '^caller;fx_migrate'
	expect_duration "$sum" fx_migrate
}

work_for_both() {
	local i

	fixture branch 4 0
	fixture recurse 6 0
	fixture tail_call 3
	for i in {1..5}; do
		echo "$i" >>"$tmp/file"
		slurp "$tmp/file"
	done
}

# Prints PATH=CALLS for the output of the function_graph tracer.
traced_paths() {
	awk '
		/^ *}/ { depth-- }
		/\) \{|\);/ {
			name = $1
			sub(/\(.*/, "", name)
			path[depth + 1] = (depth ? path[depth] : "caller") ";" name
			calls[path[depth + 1]]++
			if (/\) \{/)
				depth++
		}
		END { for (p in calls) print p "=" calls[p] }
	' "$tracing/trace"
}

paths_equal_those_of_function_graph() {
	local traced

	name_task caller
	fixture pin 0
	hold work_for_both
	set_global_filter 'fx_* ksys_read ksys_write vfs_* shmem_file_* shmem_write_* path_openat'
	change "$tracing/set_ftrace_pid" "$held" ''
	change "$tracing/options/context-info" 0 1
	set_tracer function_graph
	start mode=graph
	resume "$held"
	stop

	mapfile -t traced < <(traced_paths)
	expect_match "${traced[*]}" 'caller;ksys_write;vfs_write;shmem_file_write_iter=5'
	expect_calls "${traced[@]}"
}

test_case self_times_add_up_to_totals
test_case callers_are_told_apart
test_case recursion_counts_once_in_the_total
test_case tail_call_is_a_child
test_case tasks_of_one_name_share_a_root
test_case processes_have_roots_of_their_own
test_case child_does_not_inherit_open_calls
test_case exec_moves_to_the_new_name
test_case interrupt_has_its_own_root hardirq nmi
test_case softirq_of_the_task_stays_below_its_call
test_case storm_leaves_every_call_on_its_path
test_case sleep_is_a_node
test_case preemption_is_a_node
test_case calls_too_deep_go_under_lost
test_case path_follows_a_migration
test_case paths_equal_those_of_function_graph
test_case in_paths_mode callers_are_told_apart tail_call_is_a_child tasks_of_one_name_share_a_root \
	child_does_not_inherit_open_calls exec_moves_to_the_new_name \
	softirq_of_the_task_stays_below_its_call
run_cases
