#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Hits are exact, wherever the calls come from.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

each_cpu_counts_its_own() {
	local cpu

	profile "$1"
	for cpu in 0 1 2 3; do
		fixture pin "$cpu"
		fixture leaf $((1000 + cpu))
	done
	stop
	expect_hits fx_leaf@0=1000 fx_leaf@1=1001 fx_leaf@2=1002 fx_leaf@3=1003
	expect_no_loss_but lost_throttled
}

functions_of_one_name_have_a_row_each() {
	profile "$1" filter=fx_twin
	fixture pin 0
	fixture twins 3 5
	stop
	expect_status functions=2
	expect "$(awk '$1 == "fx_twin" { print $2 }' "$profiler/trace_stat/function0" | sort)" = $'3\n5'
}

aliases_count_once() {
	profile "$1" 'filter=fx_alias*'
	fixture aliased 10
	stop
	read_tables
	expect "${#functions[@]}" -eq 1
	expect "${hits[${functions[0]}]}" -eq 10
	expect_status functions=1
}

tail_calls_count_for_both() {
	profile "$1"
	fixture tail_call 100
	stop
	expect_hits fx_tail_caller=100 fx_tail_callee=100
}

no_update_is_lost_to_interrupts_or_preemption() {
	local rival

	profile "$1" histogram=1
	fixture pin 1
	fixture storm 500
	in_storm 400 fixture shared 5000 &
	rival=$!
	in_storm 400 fixture shared 5000
	wait "$rival"
	fixture calm
	stop
	read_fixture
	expect_hits "fx_shared=${reading[shared_calls]}"
	expect_no_loss_but lost_throttled
}

all_functions_fit_by_default() {
	local traceable

	traceable=$(grep -vc __ftrace_invalid_address "$tracing/available_filter_functions")
	start "mode=$1"
	fixture leaf 1000
	stop
	expect_no_loss_but lost_shadow_stack
	expect_between $((traceable * 99 / 100)) "${status[functions]}" "$traceable"
	expect "${status[memory_kb]}" -le $((128 * 1024))
	expect "$(awk '$1 == "fx_leaf" { n += $2 } END { print n }' "$profiler"/trace_stat/*)" -eq 1000
	expect "$(cat "$profiler"/trace_stat/* | wc -l)" -gt 100
}

test_case each_cpu_counts_its_own "${hooked_modes[@]}"
test_case functions_of_one_name_have_a_row_each count time
test_case aliases_count_once count time
test_case tail_calls_count_for_both count time
test_case no_update_is_lost_to_interrupts_or_preemption "${hooked_modes[@]}"
test_case all_functions_fit_by_default count graph
run_cases
