#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# User frames of code without frame pointers, and the file that the stacks go through.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

readonly with_programs=${0%/*}/lib/with-programs
readonly from_main='^no-frames;_start;[^ ]*;main'

declare -rA chain_of=(
	[outer]="$from_main;outer;inner"
	[threaded]='^no-frames;[^;[]+;start_thread;in_thread;outer;inner'
	[forked]="$from_main;forked;outer;inner"
	[signalled]="$from_main;signalled;[^ ]*;handler;outer;inner"
	[in_vdso]="$from_main;in_vdso"
	[sparse]="$from_main;sparse;outer;inner"
	[huge]='^no-frames;(\[truncated\];|.*;main;)huge;outer;inner'
	[huge_linked]=';main;huge_linked;linked'
)

record() {
	fprof record -o "$tmp/out" "$@"
}

# weight_of REGEX [WEIGHT]: prints the samples, calls or time of the chains that match.
weight_of() {
	fprof export -i "$tmp/out" --format folded --weight "${2:-samples}" |
		pattern=$1 awk '$0 ~ ENVIRON["pattern"] { sum += $NF } END { printf "%.0f\n", sum }'
}

# expect_share PERCENT REGEX [OF_REGEX]
expect_share() {
	local part whole

	part=$(weight_of "$2") whole=$(weight_of "${3:-.}")
	((whole >= 20 && 100 * part >= $1 * whole)) ||
		fail "$part of $whole match $2: $(fprof export -i "$tmp/out" --format folded --weight samples | sort -k2nr | sed 20q)"
}

expect_no_loss() {
	expect_no_match "$(fprof report -i "$tmp/out")" lost_user_stacks
}

samples_have_their_whole_chains() {
	record -m sample no-frames "$1"
	expect_share 100 "${chain_of[$1]}" ";${chain_of[$1]##*;}"
	[[ $1 == in_vdso ]] || return 0
	expect_match "$(fprof report -i "$tmp/out" --by module)" vdso
	expect_share 100 "${chain_of[$1]};.*clock_gettime" '^no-frames;.*clock_gettime'
}

default_mode_has_them_too() {
	record no-frames outer
	expect "$(weight_of "${chain_of[outer]}" time)" -gt 0
	expect "$(weight_of "${chain_of[outer]}" time)" = "$(weight_of ';inner' time)"
}

endless_expression_holds_nothing_up() {
	timeout 100 fprof record -o "$tmp/out" -m sample no-frames endless
	expect_share 50 ';endless'
}

frame_pointers_alone_say_where_they_were_cut() {
	record -m sample --unwind fp no-frames outer
	case $HOSTTYPE in
	x86_64) expect_share 100 '^no-frames;\[truncated\];([^ ]*;)?inner' ';inner' ;;
	aarch64) expect_share 100 "${chain_of[outer]}" ';inner' ;;
	esac
}

narrow_code_falls_back_and_is_counted() {
	record -m sample -d 1 frames32 chain
	expect_share 100 '^frames32;\[truncated\];.*spin_in_shape' spin_in_shape
	expect_match "$(fprof report -i "$tmp/out")" lost_user_stacks
}

debians_programs_reach_their_entry_points() {
	local -A command=(
		[sqlite3]="select count(distinct hex(value * 7919 % 10007)) from generate_series(1, 200000)"
		# Its time goes to a library that it loads on the way.
		[python3]='import bz2; bz2.compress(bytes(range(256)) * 2000)'
	) option=([sqlite3]=:memory: [python3]=-c)

	record -m sample -F 499 "$with_programs" "/usr/bin/$1" "${option[$1]}" "${command[$1]}"
	expect_share 95 "^$1;[^[]*(__libc_start_main|_dl_|ld-linux)" "^$1;"
	[[ $1 != python3 ]] || expect_share 100 '__libc_start_main.*;BZ2_bzCompress' BZ2_bzCompress
}

intervals_keep_their_own_chains() {
	local file files

	# shellcheck disable=SC2016 # for the inner shell
	fprof record -m sample --every 0.5 -o "$tmp/spool" \
		sh -c 'until [ "$(ls "$0" | wc -l)" -ge 3 ]; do no-frames outer; done' "$tmp/spool"
	files=("$tmp"/spool/*.fprof)
	expect "${#files[@]}" -ge 3
	for file in "${files[@]}"; do
		expect_no_match "$(fprof export -i "$file" --format folded)" '(truncated|user stack)\];(outer;)?inner'
	done
	fprof merge -o "$tmp/out" "${files[@]}"
	expect_share 100 "${chain_of[outer]}" ';inner'
}

hits_are_exact_for_each_chain() {
	record -m "$1" --stacks -f '__*_sys_getpgid' no-frames calling
	expect "$(weight_of "$from_main;calling;first;.*_sys_getpgid ")" = 2000
	expect "$(weight_of "$from_main;calling;second;.*_sys_getpgid ")" = 1000
	expect_no_loss
}

# Both callers end in the same kernel path, and the rarer has nearly all of its time.
sleeps_are_exact_for_each_chain() {
	local often seldom

	record --stacks -f '__*_sys_clock_nanosleep' -f do_nanosleep no-frames asleep
	expect "$(weight_of "$from_main;asleep;often;.*;do_nanosleep ")" = 30
	often=$(weight_of ';often;.*\[sleep\]' time)
	seldom=$(weight_of ';seldom;.*\[sleep\]' time)
	expect "$seldom" -ge 1900000000
	expect "$often" -lt "$seldom"
}

sampled_sleeps_have_their_chains() {
	record -m "$1" --off-cpu no-frames asleep
	expect "$(weight_of "$from_main;asleep;seldom;.*\[sleep\]" time)" -ge 1900000000
	expect_between 1 "$(weight_of "$from_main;asleep;often;.*\[sleep\]" time)" 1900000000
}

unread_ring_falls_back_and_is_counted() {
	start mode=count stacks=1 'filter=__*_sys_getpgid' user_stacks_kb=128
	taskset 1 no-frames calling
	stop
	read_status
	cp "$profiler/snapshot" "$tmp/out"
	expect "$(weight_of '^no-frames;\[user stack\];.*_sys_getpgid ')" -gt 100
	expect_between 100 "$(weight_of '^no-frames;\[truncated\];.*_sys_getpgid ')" "${status[lost_user_stacks]}"
	expect "$(weight_of '^no-frames;.*_sys_getpgid ')" = 3000
}

stacks_have_one_reader_in_a_run() {
	expect "$(stat -c %a "$profiler/user_stacks")" = 400
	start mode=sample
	expect_error ENODATA cat "$profiler/user_stacks"
	stop
	start user_stacks_kb=128
	no-frames outer
	expect "$(wc -c <"$profiler/user_stacks")" -gt 1000
	expect_refusal EBUSY cat "$profiler/user_stacks"
}

test_case samples_have_their_whole_chains "${!chain_of[@]}"
test_case default_mode_has_them_too
test_case endless_expression_holds_nothing_up
test_case frame_pointers_alone_say_where_they_were_cut
test_case --needs CONFIG_COMPAT narrow_code_falls_back_and_is_counted
test_case --needs file:sqlite3 --needs file:python3 debians_programs_reach_their_entry_points sqlite3 python3
test_case intervals_keep_their_own_chains
test_case hits_are_exact_for_each_chain count graph
test_case sleeps_are_exact_for_each_chain
test_case sampled_sleeps_have_their_chains paths sample
test_case unread_ring_falls_back_and_is_counted
test_case stacks_have_one_reader_in_a_run
run_cases
