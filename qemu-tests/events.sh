#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Samples of events other than time.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

# record_events EVENT WHAT: sets "first" and "second" to the waiter's figures, and fills path_ns.
record_events() {
	fprof record -o "$tmp/profile" -e "$1" -- waiter "$2" >"$tmp/figures"
	read -r first second <"$tmp/figures"
	read_folded_of "$tmp/profile" path_ns --task waiter
}

# A few are exact, and a flood is thinned out.
faults_weigh_their_number() {
	record_events "$1" faults
	# On arm64, a function without a frame record hides its caller.
	sum_paths path_ns 'fill_pages;.*;vfs_read;(read_zero|__arch_clear_user)'
	expect_between "$first" "$sum" $((first * 2))
	sum_paths path_ns ';touch_pages$'
	expect_between $((second * 3 / 4)) "$sum" $((second * 5 / 4))
	read_report_of "$tmp/profile"
	expect "${report[touch_pages.unit]}" = "$1"
	expect "${report[touch_pages.samples]}" -lt $((second / 2))
	expect_paths path_ns 'swapper|\[idle\]|\[truncated\];.*touch_pages' -eq 0
}

switches_have_the_frames_of_the_task_that_leaves() {
	record_events cs turns
	expect_paths path_ns 'wait_long;.*;vfs_read;[a-z_]*pipe_read;schedule$' -eq 10
	expect_paths path_ns 'perf_|\[rust_fprof\]' -eq 0
}

migrations_have_the_frames_of_the_task_that_arrives() {
	name_task caller
	fixture pin 0
	profile sample event=cpu-migrations
	fixture migrate 1 100
	fixture migrate 2 100
	stop
	read_folded path_ns
	expect_paths path_ns '^caller;.*;fx_migrate;' -eq 2
}

hardware_events_weigh_their_number() {
	fixture pin 2
	fixture add_pmu 1
	defer fixture remove_pmu
	defer stop
	profile sample event=cycles cpus=2
	fixture burst 40 3000 400
	stop
	expect_status sampler=cycles
	read_fixture
	read_folded path_ns
	sum_paths path_ns .
	expect_between $((${reading[fx_burst.inner]} * 3 / 10)) "$sum" $((${reading[fx_burst.outer]} * 4 / 10))
	# The period has grown from its first 10,000 cycles.
	read_path_calls
	expect_paths path_calls . -le $((${reading[fx_burst.outer]} / 200000))
}

events_follow_hotplug() {
	set_online 1 0
	profile sample event=page-faults
	set_online 1 1
	set_online 2 0
	set_online 2 1
	pause 0.2
	taskset -c 1 waiter faults >/dev/null
	taskset -c 2 waiter faults >/dev/null
	set_online 3 0
	stop
	read_path_times
	expect_paths path_ns '^waiter;' -ge 30000
}

missing_event_is_refused() {
	expect_failure fprof record -o "$tmp/profile" -e LLC-load-misses -- true
	expect_match "$complaint" 'CPU 0 has no counter for LLC-load-misses; .*virtual machine'
	expect ! -e "$tmp/profile"
}

events_go_with_no_other_times() {
	expect_refusal EINVAL profile paths event=page-faults
	expect_match "$log" 'event needs a mode of sample'
	expect_refusal EINVAL profile sample waits=1
	expect_match "$log" 'waits needs samples of time, and not of page-faults'
}

test_case faults_weigh_their_number page-faults minor-faults
test_case switches_have_the_frames_of_the_task_that_leaves
test_case migrations_have_the_frames_of_the_task_that_arrives
# x86's own PMU, if there is one, is asked before any other.
test_case --needs no-file:/sys/bus/event_source/devices/cpu hardware_events_weigh_their_number
test_case --needs no-file:/sys/bus/event_source/devices/cpu missing_event_is_refused
test_case --needs CONFIG_HOTPLUG_CPU events_follow_hotplug
test_case events_go_with_no_other_times
run_cases
