#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The overhead setting: that a run measures its hooks, and takes their cost out of its snapshot.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

cost_is_measured_on_request() {
	profile "$1"
	stop
	read_info
	expect -z "${info[call_cost_ps]:-}"

	profile "$1" overhead=measure
	fixture spin 20000
	stop
	expect_hits fx_spin=1
	expect_no_loss_but lost_throttled
	read_info
	expect_between 1000 "${info[call_cost_ps]}" 1000000000
	expect "${info[cost_error_ps]}" -gt 0
	expect "${info[cpu_time_ns]}" -ge 20000000
}

global_filter_is_copied_for_the_decoys() {
	set_global_filter fx_leaf
	start mode=time overhead=subtract
	fixture leaf 7
	expect_status global_filter=copied functions=1
	stop
	expect_hits fx_leaf=7
	read_info
	expect "${info[call_cost_ps]}" -ge 1000
}

# An outermost call has 8,190 below it that do nothing, so nearly all of its time is the hooks'.
callers_lose_the_cost_of_their_callees() {
	local measured shown lost

	profile "$1" overhead=subtract 'filter=fx_left fx_right command_write'
	fixture masked branch 12 0
	stop
	read_info
	read_tables
	read_report
	measured=${time_ns[command_write]} shown=${report['command_write.total_ns']}
	lost=$((measured - shown))
	# It cannot lose more than it took, if the host was slower when the cost was measured.
	((shown < measured / 2)) || expect "$lost" -ge $((8000 * info[call_cost_ps] / 1000))
	expect "$lost" -gt 0
}

real_work_stays() {
	profile "$1" overhead=subtract
	fixture masked nest 20000 0 30000
	stop
	read_report
	read_fixture
	expect_between $((${reading[fx_foo.inner]} * 9 / 10)) "${report[fx_foo.total_ns]}" \
		"${reading[fx_foo.outer]}"
}

flat_profile_has_time_off_the_cpu_and_open_calls() {
	profile time overhead=measure
	fixture nap 1000 50000
	fixture sleepers 1 1
	pause 0.1
	stop
	read_report
	read_fixture
	expect_ns "${reading[asleep]}" "${report[fx_nap.off_cpu_ns]}" "${reading[fx_nap.outer]}"
	expect "${report[fx_wait.total_ns]}" -ge 100000000
}

test_case cost_is_measured_on_request "${hooked_modes[@]}"
test_case global_filter_is_copied_for_the_decoys
test_case callers_lose_the_cost_of_their_callees "${timed_modes[@]}"
test_case real_work_stays "${timed_modes[@]}"
test_case flat_profile_has_time_off_the_cpu_and_open_calls
run_cases
