#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What the settings accept, refuse and read back.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

# None is a default. Each reads back as it is written here.
declare -rA good=(
	[mode]=graph [filter]=fx_leaf [notrace]=fx_spin [pids]=1 [cgroup]=/ [cpus]='0,2-3'
	[graph_time]=0 [sleep_time]=0 [threshold_us]=250 [text_offset]=1 [histogram]=1
	[below]=fx_foo [max_depth]=3 [stacks]=1 [keep_slowest]=10 [keep_failed]=100 [threads]=1
	[roots]=process [overhead]=subtract [sample_hz]=20000 [buffer_kb]=1048576
	[user_stacks_kb]=65536 [waits]=1 [event]=page-faults
)

declare -rA bad=(
	[mode]='fast|count time|' [filter]='fx_missing|fx_missing*|fx_missing:mod:fprof_fixture'
	[notrace]='fx_missing' [pids]='init|-1|1 x|99999999999' [cgroup]='/missing'
	[cpus]='all of them|3-1|0,9999' [graph_time]='2|on|' [sleep_time]='-1'
	[threshold_us]='-1|1.5|5us|99999999999999999999' [text_offset]=2 [histogram]=2
	[below]=fx_missing [max_depth]=1001 [stacks]=2 [keep_slowest]=101 [keep_failed]=-1 [threads]=x
	[roots]=thread [overhead]=1 [sample_hz]='20001|-1' [buffer_kb]='1048577|4M|99999999999999999999'
	[user_stacks_kb]=65537 [waits]=2 [event]='page_faults|1'
)

# expect_settings ARRAY
expect_settings() {
	local -n values=$1
	local setting

	for setting in "${!default[@]}"; do
		expect_file "$profiler/$setting" "${values[$setting]}"
	done
}

defaults_are_as_documented() {
	reload_profiler
	expect_settings default
	expect_file "$switch" 0
	expect_status state=stopped mode=time owner=none
	expect_hits
}

values_work_as_people_type_them() {
	local format setting

	for format in '%s' '%s\n' '%s\r\n' '  %s \t\n'; do
		reset_profiler
		for setting in "${!good[@]}"; do
			# shellcheck disable=SC2059
			printf "$format" "${good[$setting]}" >"$profiler/$setting"
		done
		expect_settings good
	done
}

appending_sets_a_single_value() {
	echo count >>"$profiler/mode"
	expect_file "$profiler/mode" count
}

bad_value_is_refused_with_a_reason() {
	local value values

	configure "$1=${good[$1]}"
	IFS='|' read -ra values <<<"${bad[$1]}|"
	for value in "${values[@]}"; do
		expect_refusal EINVAL configure "$1=$value"
		expect_file "$profiler/$1" "${good[$1]}"
	done
}

only_display_settings_change_during_a_run() {
	local setting

	set_global_filter fx_leaf
	start
	for setting in "${!good[@]}"; do
		[[ $setting == threshold_us || $setting == text_offset ]] ||
			expect_error EBUSY configure "$setting=${good[$setting]}"
	done
	expect_settings default
	configure threshold_us=250 text_offset=1
	expect_file "$profiler/threshold_us" 250
	expect_file "$profiler/text_offset" 1
}

list_is_replaced_extended_and_cleared() {
	local file=$profiler/$1 entry=(fx_leaf fx_spin 'fx_ba*' fx_foo)

	[[ $1 != pids ]] || entry=(1 2 30 400)
	put "$file" "${entry[3]}"
	put "$file" "${entry[0]}  ${entry[1]}"
	printf '%s\r\n' "${entry[@]:2}" >>"$file"
	expect_file "$file" "$(printf '%s\n' "${entry[@]}")"
	: >>"$file"
	expect_file "$file" "$(printf '%s\n' "${entry[@]}")"
	: >"$file"
	expect_file "$file" ''
}

pids_take_commas() {
	configure 'pids=1,2, 30'
	expect_file "$profiler/pids" $'1\n2\n30'
}

write_good_then_bad() {
	echo fx_spin
	echo fx_missing
} >"$profiler/filter"

bad_entry_undoes_earlier_writes() {
	configure filter=fx_leaf
	expect_error EINVAL write_good_then_bad
	expect_file "$profiler/filter" fx_leaf
}

entry_may_span_blocks() {
	load_plugin crowd
	printf '%s\n' fx_crowd_{000..199} >"$tmp/list"
	dd if="$tmp/list" of="$profiler/filter" bs=512 status=none
	expect_file "$profiler/filter" "$(<"$tmp/list")"
}

# write_list SETTING: all of standard input, in one write.
write_list() {
	dd of="$profiler/$1" bs=8M iflag=fullblock status=none
}

lists_have_limits() {
	seq 4096 | write_list pids
	expect "$(wc -l <"$profiler/pids")" -eq 4096
	expect_refusal EINVAL write_list pids < <(seq 4097)

	load_plugin crowd
	configure filter=fx_leaf
	expect_refusal EINVAL write_list filter < <(
		printf '%s\n' fx_crowd_{000..511}{'*','**'} 'fx_l*'
	)
	head -c $((4 * 1024 * 1024 + 8)) <(yes fx_leaf || true) >"$tmp/list"
	expect_refusal EINVAL write_list filter <"$tmp/list"
	expect_file "$profiler/filter" fx_leaf
}

buffer_kb_sizes_the_tables() {
	local small

	profile "$1" buffer_kb=1024
	read_status
	small=${status[memory_kb]}
	stop
	start buffer_kb=3072
	read_status
	slurp /sys/devices/system/cpu/online
	expect_between 1900 $(((status[memory_kb] - small) / (${text#*-} + 1))) 2200
}

memory_does_not_grow_with_the_calls() {
	profile "$1"
	fixture branch 3 0
	read_status
	local before=${status[memory_kb]} tables=${status[cpu_memory_kb]}
	fixture leaf 100000
	expect_status "cpu_memory_kb=$tables"
	# The kernel may have started a few workers, each with a shadow stack.
	expect "${status[memory_kb]}" -le $((before + 8 * 4))
}

error_log_is_like_ftraces() {
	local stamp='^\[ *[0-9]+\.[0-9]{6}\] rust_fprof: error: ' n

	dmesg --clear
	expect_refusal EINVAL configure $'filter=fx_leaf fx_\e[1m fx_spin'
	expect_match "$log" "${stamp}filter: 'fx_.x1b\[1m' matches no function"$'\n'
	expect "${log#*$'\n'}" = $'  Command: fx_\\x1b[1m\n           ^'

	for n in {2..10}; do
		expect_error EINVAL configure "histogram=$n"
	done
	expect "$(sed -n 's/^  Command: //p' "$profiler/error_log" | xargs)" = '3 4 5 6 7 8 9 10'
	put "$profiler/error_log" ''
	expect_file "$profiler/error_log" ''
	read_log
	expect -z "$log"
}

test_case defaults_are_as_documented
test_case values_work_as_people_type_them
test_case appending_sets_a_single_value
test_case bad_value_is_refused_with_a_reason "${!default[@]}"
test_case only_display_settings_change_during_a_run
test_case list_is_replaced_extended_and_cleared filter notrace pids
test_case pids_take_commas
test_case bad_entry_undoes_earlier_writes
test_case entry_may_span_blocks
test_case lists_have_limits
test_case buffer_kb_sizes_the_tables "${hooked_modes[@]}"
test_case memory_does_not_grow_with_the_calls graph
test_case error_log_is_like_ftraces
run_cases
