#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What fprof records and shows unless it is told otherwise.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

# record OPTION...: a command's output goes to the fixture.
record() {
	fprof record -o "$tmp/out" "$@" >"$fixture_files/command"
	text=$(fprof report "$tmp/out" --top 1)
	read_report_of "$tmp/out"
}

has_exact_paths_and_sampled_time() {
	record -- sh -c 'echo leaf 12; echo nest 100 100 200000'
	expect_match "$text" '# paths mode.*# profiled: the command and its descendants'
	expect_match "$text" "# overhead: [0-9.]+ times slower on the CPU; times leave out"
	expect "${report[fx_leaf.hits]}" -eq 12
	expect "${report[fx_baz.total_ns]}" -gt "${report[fx_bar.self_ns]}"
	expect_match "${report[fx_leaf.uncertain]}" self_ns
	expect_no_match "${report[fx_baz.uncertain]:-}" total_ns

	read_folded_of "$tmp/out" path_calls --weight calls
	expect_paths path_calls '^sh;.*;vfs_write;.*;fx_foo;fx_bar;fx_baz$' -eq 1
	read_folded_of "$tmp/out" path_ns
	expect_paths path_ns '\[(rust_fprof|ftrace|fgraph|open)\]' -eq 0
}

raw_keeps_the_profilers_time() {
	record --raw -- dd if=/dev/zero of=/dev/null count=20000 status=none
	expect_match "$text" "times include the hooks' cost"
	expect "${report['[rust_fprof].self_ns']}" -gt 0
}

the_samplers_interrupts_have_no_hits() {
	record --raw -- fprof-split 100
	expect "${report[__perf_event_overflow.hits]}" -ge 10
	record -- fprof-split 100
	expect "${report[__perf_event_overflow.hits]:-0}" -le 2
}

user_time_shows() {
	local -A functions=([paths]='split::heavy()' [graph]='[user]')

	record -m "$1" -- fprof-split 400
	expect "${report[${functions[$1]}.total_ns]}" -gt $((100 * 10 ** 6))
	expect_match "$(fprof graph "$tmp/out" --depth 2)" '\[user\]'
}

sleep_is_off_the_cpu() {
	record -m "$1" -- sleep 0.3
	expect "${report[do_nanosleep.off_cpu_ns]}" -ge $((290 * 10 ** 6))
	expect "${report[do_nanosleep.total_ns]}" -ge "${report[do_nanosleep.off_cpu_ns]}"
	expect "${report[do_nanosleep.self_ns]}" -lt $((290 * 10 ** 6))
	expect "${report[do_exit.open]}" -eq 1
}

is_asleep() {
	slurp "/proc/$1/stat"
	[[ $text == *'(sleep) S '* ]]
}

a_task_that_was_blocked_before_shows() {
	sleep 1000 &
	wait_until is_asleep $!
	record -m "$1" -p $! -d 0.3
	expect_match "$text" "profiled: process $! \(sleep\)"
	expect "${report[hrtimer_nanosleep.off_cpu_ns]}" -ge $((300 * 10 ** 6))
}

the_whole_system_opens_on_what_is_busy() {
	sleep 1000 &
	wait_until is_asleep $!
	record -a -- fprof-split 300
	expect_match "$text" 'profiled: the whole system.*left out: idle CPUs'
	read_folded_of "$tmp/out" path_ns
	expect_paths path_ns '^fprof-split;' -gt 0
	expect_paths path_ns '^swapper|^sleep;.*\[sleep\]' -eq 0
	read_folded_of "$tmp/out" path_ns --idle
	expect_paths path_ns '^swapper' -gt 0
	expect_paths path_ns '^sleep;.*\[sleep\]' -gt 0
}

falls_back_without_the_right_to_sample() {
	local paranoid=/proc/sys/kernel/perf_event_paranoid
	local limited=(setpriv --bounding-set '-perfmon,-sys_admin' fprof record -o "$tmp/out")

	change "$paranoid" 2 "$(<"$paranoid")"
	attempt "${limited[@]}" true
	expect_match "$complaint" 'using graph mode in place of paths: .*CAP_PERFMON.*saved'
	expect_failure "${limited[@]}" -m paths true
	expect_match "$complaint" CAP_PERFMON
}

top_narrows_each_interval() {
	repeat fixture nest 10 10 1000 &
	text=$(fprof top -n 1 -d 0.5 --focus fx_bar --hide fx_foo)
	expect_match "$text" '# paths mode.*times slower.*Off-CPU/s.*fx_baz'
	expect_no_match "${text#*Hits/s}" 'fx_foo|vfs_read'
}

a_mistyped_function_gets_near_names() {
	expect_failure fprof record -o "$tmp/out" -f 'fx_leaf vfs_raed' true
	expect_match "$complaint" "'vfs_raed' matches no function.*nearest are vfs_read"
	expect_failure fprof list fx_laef
	expect_match "$complaint" 'nearest are fx_leaf'
}

a_name_takes_the_compilers_copies() {
	fprof record -o "$tmp/out" -f 'fx_copied fx_leaf' -- echo copied 3 >"$fixture_files/command"
	read_report_of "$tmp/out"
	expect "${report[fx_copied.isra.0.hits]}" -eq 3
	expect "$(fprof list fx_copied)" = 'fx_copied.isra.0 [fprof_fixture]'

	fprof record -o "$tmp/out" -f 'fx_*' -N fx_copied -- echo copied 3 >"$fixture_files/command"
	read_report_of "$tmp/out"
	expect -z "${report[fx_copied.isra.0.hits]:-}"
}

a_module_may_be_loaded_later() {
	attempt fprof record -o "$tmp/out" -f :mod:fprof_plugin_a -- \
		insmod "$FPROF_FIXTURES/fprof_plugin_a.ko"
	defer unload_plugin plugin_a
	expect_match "$complaint" 'no function is hooked until a module.*saved'
}

test_case has_exact_paths_and_sampled_time
test_case raw_keeps_the_profilers_time
test_case the_samplers_interrupts_have_no_hits
test_case user_time_shows paths graph
test_case sleep_is_off_the_cpu paths graph time
test_case a_task_that_was_blocked_before_shows paths graph
test_case the_whole_system_opens_on_what_is_busy
test_case falls_back_without_the_right_to_sample
test_case top_narrows_each_interval
test_case a_mistyped_function_gets_near_names
test_case a_name_takes_the_compilers_copies
test_case a_module_may_be_loaded_later
run_cases
