#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# function_profile_enabled, status, and the files at the root of tracefs.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

any_number_but_zero_starts() {
	local number

	configure mode=count filter=fx_leaf
	for number in 2 +010 18446744073709551615; do
		printf %s "$number" >"$switch"
		expect_file "$switch" 1
		put "$switch" 00
		expect_file "$switch" 0
	done
}

junk_is_refused() {
	local junk

	for junk in '' on -1 0x1 1.0 '1 1' ' 1'; do
		expect_error EINVAL put "$switch" "$junk"
	done
	expect_error ERANGE put "$switch" 18446744073709551616
	expect_file "$switch" 0
}

data_lasts_until_the_next_start() {
	profile "$1"
	fixture leaf 10
	expect_hits fx_leaf=10
	put "$switch" 1
	fixture leaf 5
	stop
	fixture leaf 100
	stop
	expect_hits fx_leaf=15

	start
	expect_hits
	fixture leaf 3
	expect_hits fx_leaf=3
}

failed_start_keeps_the_data() {
	profile count
	fixture leaf 10
	stop
	expect_refusal ENOMEM start buffer_kb=1048576
	expect_file "$switch" 0
	expect_hits fx_leaf=10
}

status_describes_the_run() {
	local -A hook=([count]=ftrace_ops [paths]=ftrace_ops [time]=$timing_hook [graph]=$timing_hook [sample]=perf)

	profile "$1" 'filter=fx_ba[rz] fx_leaf'
	expect_status state=running "mode=$1" "hook=${hook[$1]}" "patches=$patches" owner=none
	[[ $1 == sample ]] || expect_status functions=3 global_filter=unused
	[[ $1 == sample || $1 == paths ]] || expect_status sampler=off
	expect_match "${status[clock]}" '^(tsc|counter|local)$'
	expect_between 1 "${status[cpu_memory_kb]}" "${status[memory_kb]}"
	stop
	expect_status state=stopped fast_path=0
}

status_has_every_loss_counter() {
	profile time
	expect_status lost_{table_full,shadow_stack,recursion,no_frames,histogram}=0 \
		lost_{paths,samples,throttled,functions,no_counter}=0
}

root_files_are_the_same_profiler() {
	configure 'filter=fx_*'
	put "$tracing/function_profile_enabled" 1
	expect_file "$switch" 1
	fixture pin 1
	fixture leaf 10
	stop
	expect_file "$tracing/function_profile_enabled" 0
	expect_hits fx_leaf@1=10
	diff -r "$tracing/trace_stat" "$profiler/trace_stat"
}

root_option_is_the_same_switch() {
	local -A setting=([graph-time]=graph_time [prof-text-offset]=text_offset)
	local value

	for value in 0 1; do
		put "$tracing/options/$1" "$value"
		expect_file "$profiler/${setting[$1]}" "$value"
		configure "${setting[$1]}=$((!value))"
		expect_file "$tracing/options/$1" $((!value))
	done
}

test_case any_number_but_zero_starts
test_case junk_is_refused
test_case data_lasts_until_the_next_start "${hooked_modes[@]}"
test_case failed_start_keeps_the_data
test_case status_describes_the_run "${hooked_modes[@]}" sample
test_case status_has_every_loss_counter
test_case --needs '!CONFIG_FUNCTION_PROFILER' root_files_are_the_same_profiler
test_case --needs '!CONFIG_FUNCTION_PROFILER' root_option_is_the_same_switch graph-time prof-text-offset
run_cases
