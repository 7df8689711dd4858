#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What fprof says about single calls: what ran below one, who made it, why it
# was slow, and where it failed.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

# record OPTION...: a command's output goes to the fixture.
record() {
	attempt fprof record -o "$tmp/out" "$@" >"$fixture_files/command" || fail "$complaint"
}

# Fills "calls" with a line of JSON for each.
read_calls() {
	fprof calls "$tmp/out" --format json >"$tmp/calls"
	mapfile -t calls < <(grep '^{' "$tmp/calls")
}

below_and_depth_limit_the_run() {
	record -m "$1" --below fx_foo --depth 2 -f 'fx_*' -- sh -c 'echo leaf 3; echo nest 1 1 1'
	read_report_of "$tmp/out"
	expect "${report[fx_foo.hits]},${report[fx_bar.hits]}" = 1,1
	expect "${report[fx_baz.hits]:-}${report[fx_leaf.hits]:-}" = ''
	expect_match "$(fprof report "$tmp/out")" '# settings: .*below fx_foo, max_depth 2'
}

stacks_name_user_and_kernel_callers() {
	record -m "$1" -f fx_leaf --stacks -- sh -c 'echo leaf 3; echo leaf 4'
	read_folded_of "$tmp/out" path_calls --weight calls
	expect_paths path_calls '^sh;.*write;entry.*;vfs_write;.*;fx_leaf$|^sh;.*write;el0.*;fx_leaf$' -eq 7
	text=$(fprof graph "$tmp/out" --callers fx_leaf --weight calls)
	expect_match "$text" $'100.00% +7 +7 [^\n]* vfs_write\n'
}

# expect_cause BYTES REGEX: a write of that size was kept, and what it did differently matches.
expect_cause() {
	local call causes=

	for call in "${calls[@]}"; do
		[[ ${call%%\"result\"*} =~ \"(count|arg3)\",\"value\":$1\} ]] || continue
		call=${call%%\"events\"*}
		causes+=${call#*\"unusual\"}
	done
	expect_match "$causes" "$2"
}

one_recording_names_a_fault_a_lock_and_a_size() {
	# On an emulator, the error of the hooks' cost can be all of a call with many callees.
	record --raw --below vfs_write --slowest 100 -- odd-writes "$tmp/file" 1
	read_calls
	expect "${#calls[@]}" -eq 100
	expect_cause 32767 '"path":\[[^]]*"handle_mm_fault"'
	expect_cause 32766 '"path":\["rwsem_down_write_slowpath"[^]]*"\[sleep\]"\]'
	# With a hundred calls kept, there may be no room for all of its 256 pages.
	expect_cause $((1 << 20)) '"caller":"generic_perform_write"[^}]*"calls":([2-9][0-9]|[12][0-9]{2}),"typical_calls":8\.'
	expect_match "$(fprof calls "$tmp/out" --depth 4)" ' times \{'
	expect_match "${calls[0]%%\"events\"*}" '"task":"odd-writes".*"callchain":.*sys_pwrite64"\]'
}

# The command's status is that of mount.
record_bad_mount() {
	expect_failure fprof record -o "$tmp/out" --failed 5 -- \
		mount -t tmpfs -o mode=banana none "$tmp"
	text=$(fprof calls "$tmp/out" --focus fs_param_is_u32)
}

a_bad_mount_option_began_in_its_parser() {
	record_bad_mount
	expect_match "$text" $'= -EINVAL\n  EINVAL began in fs_param_is_u32, below [^\n;]*\n'
	expect_match "$text" 'fs_param_is_u32\(\) \{  /\* = -EINVAL, the error began here'
	expect_no_match "$text" $'logfc[^\n]* = '
}

without_btf_an_error_is_a_guess() {
	record_bad_mount
	expect_match "$complaint" 'without BTF'
	expect_match "$text" 'EINVAL began in [^;]*fs_param_is_u32[^;]*; that is a guess'
}

arguments_have_names_and_no_kernel_address() {
	record -m time --below vfs_write --depth 1 --slowest 1 -- sh -c 'echo leaf 1'
	text=$(fprof calls "$tmp/out")
	expect_match "$text" 'vfs_write\(file=<hidden>, buf=0x[0-9a-f]+, count=7, pos=<hidden>\) = 7'
}

a_void_function_cannot_fail() {
	expect_failure fprof record -o "$tmp/out" --below kfree --failed 1 true
	expect_match "$complaint" 'kfree cannot return an errno'
}

modes_without_returns_keep_no_calls() {
	expect_failure fprof record -o "$tmp/out" -m count -f fx_leaf --slowest 1 true
	expect_match "$complaint" 'cannot start: .*keep_slowest'
}

each_interval_has_its_own_calls() {
	mkdir "$tmp/every"
	fprof record --every 0.3 -o "$tmp/every" -f 'fx_*' --slowest 2 -- \
		sh -c 'echo spin 200000; sleep 1.5; echo leaf 5' >"$fixture_files/command"
	fprof merge -o "$tmp/out" "$tmp/every"
	read_calls
	expect "${#calls[@]}" -eq 2
	expect_match "${calls[0]}${calls[1]}" '^\{"function":"fx_spin".*\{"function":"fx_leaf"'
}

top_lists_the_calls_of_an_interval() {
	repeat fixture nest 10 10 1000 &
	text=$(fprof top -n 1 -d 0.5 -f 'fx_*' --slowest 1)
	expect_match "$text" $'Kept as[^\n]*\nslowest [^\n]* in fx_foo[^\n]*$'
}

is_stopped() {
	slurp "/proc/$1/stat"
	[[ $text == *') T '* ]]
}

has_begun() {
	grep -qs 'recording in' "$tmp/notes"
}

# record_thread OPTION: gives OPTION a thread that calls fx_leaf 3 times, of a process with 8 calls.
record_thread() {
	local process tasks thread

	two-threads "$fixture_files/command" 'leaf 3' 'leaf 5' &
	process=$!
	wait_until is_stopped "$process"
	tasks=("/proc/$process/task/"*)
	for thread in "${tasks[@]##*/}"; do
		((thread == process)) || break
	done
	fprof record -o "$tmp/out" -m count -f fx_leaf "$1" "$thread" 2>"$tmp/notes" &
	wait_until has_begun
	kill -CONT "$process"
	wait $!
	read_report_of "$tmp/out"
}

a_thread_is_profiled_alone() {
	record_thread -t
	expect "${report[fx_leaf.hits]}" -eq 3
	expect_match "$(fprof report "$tmp/out")" 'profiled: thread [0-9]+ \(two-threads\)'
}

a_thread_given_as_a_process_is_pointed_out() {
	record_thread -p
	expect "${report[fx_leaf.hits]}" -eq 8
	expect_match "$(<"$tmp/notes")" 'is a thread, and -p profiles all of its process'
}

test_case below_and_depth_limit_the_run count time graph
test_case stacks_name_user_and_kernel_callers count graph
test_case one_recording_names_a_fault_a_lock_and_a_size
test_case --needs CONFIG_DEBUG_INFO_BTF a_bad_mount_option_began_in_its_parser
test_case --needs '!CONFIG_DEBUG_INFO_BTF' without_btf_an_error_is_a_guess
test_case --needs CONFIG_DEBUG_INFO_BTF arguments_have_names_and_no_kernel_address
test_case --needs CONFIG_DEBUG_INFO_BTF a_void_function_cannot_fail
test_case modes_without_returns_keep_no_calls
test_case each_interval_has_its_own_calls
test_case top_lists_the_calls_of_an_interval
test_case a_thread_is_profiled_alone
test_case a_thread_given_as_a_process_is_pointed_out
run_cases
