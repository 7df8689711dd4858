#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Who ends each sleep, the wait for a CPU after that, and the user frames above both.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

readonly asleep='\[sleep\];\[woken by' queued='\[sleep\];\[wait for CPU\]$'

# record_waiter WHAT OPTION...: sets "first" and "second" to its figures, and fills path_ns.
record_waiter() {
	fprof record -o "$tmp/profile" "${@:2}" -- waiter "$1" >"$tmp/figures"
	read -r first second <"$tmp/figures"
	read_folded_of "$tmp/profile" path_ns --task waiter
}

# expect_waited LOW REGEX HIGH
expect_waited() {
	sum_paths path_ns "$2"
	expect_between "$1" "$sum" "$3"
}

# The two differ in nothing but their user frames.
user_frames_tell_waits_apart() {
	local by_writer="pipe_read;.*$asleep writer in [a-z_]*pipe_write\]$"

	record_waiter turns -m "$1" --off-cpu
	expect_waited 80000000 "wait_briefly;.*$by_writer" $((first * 11 / 10))
	expect_waited 270000000 "wait_long;.*$by_writer" $((second * 11 / 10))
	expect_paths path_ns '\[sleep\].*;.*;' -eq 0
}

join_and_mutex_look_different() {
	local by_holder="futex.*$asleep holder in futex_wake\]$"

	record_waiter locks
	sum_paths path_ns "(mutex_lock|lock_wait).*$by_holder"
	expect "$sum" -ge 100000000
	expect_paths path_ns "$by_holder" -ge $((sum + 300000000))
}

wait_for_a_cpu_is_no_part_of_the_wakers() {
	local filter=()

	[[ $1 != graph ]] || filter=(-f '*pipe_read')
	record_waiter queued -m "$1" --off-cpu "${filter[@]}"
	expect_waited 190000000 "pipe_read;.*$queued" $((first - 90000000))
	expect_waited 90000000 "pipe_read;.*$asleep writer " $((first - 190000000))
}

interrupt_is_named_by_its_handler() {
	name_task caller
	profile "$1" waits=1
	fixture nap 1000 50000
	stop
	expect_no_loss_but lost_throttled
	read_fixture
	read_path_times
	sum_paths path_ns "^caller;.*fx_nap;.*$asleep (interrupt|softirq) in watch_nap\]$"
	expect_ns "${reading[asleep]}" "$sum" "${reading[fx_nap.outer]}"
}

waits_have_no_causes_by_default() {
	profile graph
	fixture nap 1000 20000
	stop
	read_path_times
	expect_paths path_ns 'fx_nap;\[sleep\]$' -ge 20000000
	expect_paths path_ns '\[sleep\];' -eq 0
}

# wait_in_pipe NAME
wait_in_pipe() {
	name_task "$1"
	fixture pin 1
	read -r _ <>"$tmp/$1"
}

is_waiting_in_pipe() {
	[[ $(<"/proc/$1/wchan") == *pipe_read ]]
}

# start_waiter NAME: sets "waiter".
start_waiter() {
	mkfifo "$tmp/$1"
	wait_in_pipe "$1" &
	waiter=$!
	wait_until is_waiting_in_pipe "$waiter"
}

# The waker is not selected, and runs on another CPU.
sleep_from_before_the_run_has_its_waker() {
	local endless

	start_waiter endless
	endless=$waiter
	start_waiter ending
	name_task outsider
	fixture pin 0
	profile "$1" waits=1 "pids=$endless $waiter"
	pause 0.1
	echo >"$tmp/ending"
	wait_for "$waiter"
	stop
	read_path_times
	expect_paths path_ns "^ending;.*pipe_read;.*$asleep outsider in [a-z_]*pipe_write\]$" -ge 100000000
	expect_paths path_ns '^endless;.*pipe_read;.*\[sleep\]$' -ge 100000000
	expect_paths path_ns '^endless;.*\[sleep\];|^outsider' -eq 0
}

sleep_counts_once_across_a_rotation() {
	profile "$1" waits=1
	start_waiter ending
	pause 0.1
	put "$profiler/rotate" 1
	read_path_times
	expect_paths path_ns "^ending;.*$asleep outsider" -eq 0
	in_task outsider put "$tmp/ending" ''
	wait_for "$waiter"
	stop
	read_path_times
	expect_paths path_ns "^ending;.*$asleep outsider" -ge 100000000
}

# Most of these waits get no sample at this rate, so the few that do must stand for them.
heavy_switching_keeps_its_weight() {
	local exact

	record_waiter rally -m sample --off-cpu -F 100
	expect_paths path_ns 'wait_briefly.*\[(sleep|preempted)\]' -ge $((first / 5))
	expect_waited $((first * 6 / 10)) wait_briefly $((first * 14 / 10))

	record_waiter rally -m paths -F 100 -N '*lock*'
	sum_paths path_ns 'pipe_read;.*\[sleep\]'
	exact=$sum
	expect_paths path_ns "wait_briefly;.*($asleep writer in|$queued)" -ge $((exact * 9 / 10))
}

full_tree_keeps_the_time_and_counts_the_wakers() {
	local i

	name_task caller
	mkfifo "$tmp/pipe"
	exec 7<>"$tmp/pipe"
	start mode=graph 'filter=*pipe_read' waits=1 buffer_kb=1
	for i in {1..180}; do
		{ name_task "waker$i" && pause 0.005 && echo >&7; } &
		read -r -u 7
	done
	stop
	read_status
	expect "${status[lost_wakers]}" -gt 0
	read_path_times
	expect_paths path_ns '^caller;.*pipe_read;\[sleep\]' -ge $((180 * 4000000))
}

modes_without_paths_refuse() {
	expect_refusal EINVAL profile count waits=1
	expect_match "$log" 'waits needs a mode of graph, paths or sample'
}

# Mounts ext4 at $tmp/disk, on a disk that answers from a timer after a millisecond.
mount_slow_disk() {
	local disks

	modprobe -a sd_mod ext4
	modprobe scsi_debug dev_size_mb=32 ndelay=1000000
	defer modprobe -r scsi_debug
	wait_until compgen -G '/sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block/*' >"$tmp/disks"
	mapfile -t disks <"$tmp/disks"
	wait_until test -b "/dev/${disks[0]##*/}"
	mkfs.ext4 -q -E nodiscard,lazy_itable_init=0 "/dev/${disks[0]##*/}"
	mkdir "$tmp/disk"
	mount "/dev/${disks[0]##*/}" "$tmp/disk"
	defer umount "$tmp/disk"
}

fsync_waits_for_the_journal_and_for_the_device() {
	mount_slow_disk
	{
		echo 'create table t(x);'
		printf 'insert into t values(%d);\n' {1..50}
	} >"$tmp/inserts.sql"
	fprof record -o "$tmp/profile" -- "${0%/*}/lib/with-programs" \
		sqlite3 "$tmp/disk/db" ".read $tmp/inserts.sql"
	read_folded_of "$tmp/profile" path_ns --focus ext4_sync_file
	expect_paths path_ns "$asleep jbd2/[^ ]* in jbd2_journal_commit_transaction\]$" -ge 50000000
	expect_paths path_ns "$asleep (softirq|interrupt) .*(ext4|bio|blk)" -ge 50000000
}

test_case user_frames_tell_waits_apart paths sample
test_case join_and_mutex_look_different
test_case wait_for_a_cpu_is_no_part_of_the_wakers paths sample graph
test_case interrupt_is_named_by_its_handler paths sample graph
test_case waits_have_no_causes_by_default
test_case sleep_from_before_the_run_has_its_waker paths sample
test_case sleep_counts_once_across_a_rotation paths sample
test_case heavy_switching_keeps_its_weight
test_case full_tree_keeps_the_time_and_counts_the_wakers
test_case modes_without_paths_refuse
test_case --needs CONFIG_EXT4_FS --needs CONFIG_SCSI_DEBUG --needs file:mkfs.ext4 --needs file:sqlite3 \
	fsync_waits_for_the_journal_and_for_the_device
run_cases
