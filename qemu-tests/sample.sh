#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Sampled callchains. A busy host swallows timer ticks, so the tests ask for only
# a few samples, but that every one is right.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

readonly enough=5 spin_us=200000

# Every sample in fx_baz has the whole chain.
expect_whole_chains() {
	read_path_calls
	expect_paths path_calls fx_baz -ge "$enough"
	expect_paths path_calls '^caller;.*vfs_write;.*;fx_foo;fx_bar;fx_baz' -eq "$sum"
	expect_paths path_calls return_to_handler -eq 0
}

chains_see_through_hooked_returns() {
	name_task caller
	profile "$1" 'filter=fx_* vfs_write' sample_hz=997
	fixture nest 0 0 "$spin_us"
	stop
	expect_match "$(<"$profiler/status")" 'sampler: (cycles|cpu-clock)'
	expect_whole_chains
}

samples_inside_the_hooks_are_clean() {
	profile time sample_hz=2000
	fixture leaf 200000
	stop
	expect_hits fx_leaf=200000
	read_path_calls
	expect_paths path_calls 'command_write;.*leaf' -ge "$enough"
	expect_paths path_calls return_to_handler -eq 0
}

# A sample stands for one period, and no period has more than one.
rate_is_as_set() {
	local hz=$(($1 ? $1 : 997))

	profile sample "sample_hz=$1"
	fixture spin $((2 * spin_us))
	stop
	read_fixture
	read_path_calls
	sum_paths path_calls fx_spin
	local samples=$sum
	expect_between "$enough" "$samples" $((${reading[fx_spin.outer]} * hz * 11 / 10 ** 10 + 2))
	read_path_times
	sum_paths path_ns fx_spin
	expect "$sum" -ge $((samples * 10 ** 9 * 9 / 10 / hz))
	expect "$sum" -le $((${reading[fx_spin.outer]} * 11 / 10 + 2 * 10 ** 9 / hz))
}

hits_stay_exact_beside_sampling() {
	profile count sample_hz=4000
	fixture leaf 1000000
	stop
	expect_hits fx_leaf=1000000
	expect_no_loss_but lost_throttled
	read_path_calls
	expect_paths path_calls 'command_write;.*leaf' -ge "$enough"
}

samplers_own_calls_are_not_counted() {
	profile "$1" 'filter=fx_spin copy_from_user_nofault' sample_hz=997
	fixture spin "$spin_us"
	stop
	expect_hits fx_spin=1
	expect_no_loss_but lost_throttled
	read_path_calls
	expect_paths path_calls fx_spin -ge "$enough"
}

spin_inside() {
	fixture pin 1
	fixture spin "$spin_us"
}

spin_outside() {
	fixture pin 2
	fixture nest 0 0 "$spin_us"
}

scope_applies() {
	local -A value

	make_cgroup /chosen
	hold in_cgroup /chosen spin_inside
	value=([pids]=$held [cgroup]=/chosen [cpus]=1)
	profile sample "$1=${value[$1]}"
	resume "$held"
	spin_outside
	stop
	read_path_calls
	expect_paths path_calls fx_spin -ge "$enough"
	expect_paths path_calls fx_baz -eq 0
}

sampler_follows_hotplug() {
	set_online 1 0
	profile sample
	set_online 1 1
	(spin_inside)
	set_online 1 0
	set_online 2 0
	set_online 2 1
	spin_outside
	stop
	read_path_calls
	expect_paths path_calls fx_spin -ge "$enough"
	expect_paths path_calls fx_baz -ge "$enough"
}

deep_kernel_chain_says_it_was_cut() {
	profile sample
	fixture recurse 150 5000
	stop
	read_path_calls
	expect_paths path_calls '\[truncated\].*(;fx_recurse){100}' -ge "$enough"
	expect_paths path_calls '(;fx_recurse){128}' -eq 0
}

# Sets "called" to a regex for the made-up callers from FIRST down to 1.
callers_from() {
	local n

	called=
	for ((n = $1; n > 0; n--)); do
		printf -v called '%s;[^;]*%x' "$called" $((0xca110000 + n))
	done
}

# sample_shapes PROGRAM SHAPE...: each runs for a while under its own name.
sample_shapes() {
	local shape

	for shape in "${@:2}"; do
		ln -s "$(type -P "$1")" "$tmp/$shape"
		"$tmp/$shape" "$shape" &
		wait_until has_run $! 15
		end_job $!
	done
}

user_frames_follow_frame_pointers() {
	local shape

	profile sample
	sample_shapes "$1" chain unmapped garbage loop none deep
	stop
	read_path_calls
	callers_from 3
	for shape in chain unmapped garbage loop; do
		expect_paths path_calls "^$shape;.*ca11000" -ge "$enough"
		expect_paths path_calls "^$shape$called;[^;]*" -eq "$sum"
	done
	expect_paths path_calls '^none;[^;]*$' -ge "$enough"
	callers_from 100
	expect_paths path_calls "^deep;\[truncated\].*$called;[^;]*$" -ge "$enough"
	expect_paths path_calls '^deep(;[^;]*){129}' -eq 0
}

profile_with_nmis() {
	name_task caller
	fixture borrow_sampler
	defer fixture return_sampler
	profile "$@"
}

stop_with_nmis() {
	fixture calm
	fixture return_sampler
	stop
}

nmi_samples_code_that_masks_interrupts() {
	local comparison=-eq

	profile_with_nmis "$1" sample_hz=100 filter=fx_interrupted
	fixture masked nmi 20 0
	stop_with_nmis
	read_path_calls
	# A timer cannot add samples of its own there, but a cycles counter can.
	read_status
	[[ ${status[sampler]} != cycles ]] || comparison=-ge
	expect_paths path_calls '^caller;.*vfs_write;.*fx_interrupted' "$comparison" 20
	expect_paths path_calls 'claim_nmi|return_to_handler' -eq 0
}

nmi_finds_the_trail_of_what_it_interrupts() {
	profile_with_nmis paths sample_hz=100 filter=fx_interrupted
	fixture nmi 20 0
	fixture masked nmi 20 0
	stop_with_nmis
	read_folded path_calls --samples --weight samples
	expect_paths path_calls '^caller;.*fx_interrupted' -ge 40
}

nmi_does_not_spoil_the_timers_sample() {
	profile_with_nmis time sample_hz=3000 'filter=fx_foo fx_bar fx_baz'
	fixture pin 1
	fixture storm 200
	in_storm 600 fixture nest 0 0 50000
	sample_shapes frames chain
	stop_with_nmis
	expect_whole_chains
	callers_from 3
	expect_paths path_calls ca11000 -ge "$enough"
	expect_paths path_calls "^chain$called;" -eq "$sum"
}

# x86 has no unwind tables for BPF code, and follows its frame pointers.
# A socket filter is compiled like any BPF program, but gets no symbol.
chains_pass_through_bpf_code() {
	local in_filter='sk_filter_trim_cap;\[unknown\]$'

	profile sample
	socket-filter &
	wait_until has_run $! 1
	pause 1
	stop
	read_path_calls
	expect_paths path_calls "$in_filter" -ge "$enough"
	expect_paths path_calls "^socket-filter;.*$syscall_entry;.*$in_filter" -eq "$sum"
	expect_paths path_calls "\[truncated\].*$in_filter" -eq 0
}

test_case chains_see_through_hooked_returns sample time
test_case samples_inside_the_hooks_are_clean
test_case rate_is_as_set 0 100
test_case hits_stay_exact_beside_sampling
test_case samplers_own_calls_are_not_counted count time
test_case --needs CONFIG_CGROUPS scope_applies pids cgroup cpus
test_case --needs CONFIG_HOTPLUG_CPU sampler_follows_hotplug
test_case deep_kernel_chain_says_it_was_cut
test_case user_frames_follow_frame_pointers frames
test_case --needs CONFIG_COMPAT user_frames_follow_frame_pointers frames32
test_case nmi_samples_code_that_masks_interrupts sample time
test_case nmi_finds_the_trail_of_what_it_interrupts
test_case nmi_does_not_spoil_the_timers_sample
test_case --needs CONFIG_BPF_JIT_DEFAULT_ON chains_pass_through_bpf_code
run_cases
