#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# fprof record, list and doctor.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

# record OPTION...: records the fixture's functions into $tmp/out.
record() {
	fprof record -o "$tmp/out" -f 'fx_*' "$@"
}

# record_script SCRIPT [OPTION]...: the script's output goes to the fixture.
record_script() {
	record "${@:2}" -- sh -c "$1" >"$fixture_files/command"
}

is_running() {
	read_status
	[[ ${status[state]} == running ]]
}

# record_in_background OPTION...: sets "recorder" once the run has started.
record_in_background() {
	fprof record -o "$tmp/out" -f 'fx_*' "$@" &
	recorder=$!
	wait_until is_running
}

# expect_recorded FUNCTION=HITS...
expect_recorded() {
	local pair

	read_report_of "$tmp/out"
	for pair; do
		expect "${pair%=*}=${report[${pair%=*}.hits]:-0}" = "$pair"
	done
}

# expect_exit STATUS COMMAND...
expect_exit() {
	local result=0

	attempt "${@:2}" || result=$?
	expect "$result: $complaint" = "$1: $complaint"
}

# expect_complaint REGEX COMMAND...: fprof's own errors exit with 1.
expect_complaint() {
	expect_exit 1 "${@:2}"
	expect_match "$complaint" "$1"
}

follows_a_command_and_its_children_only() {
	repeat fixture long_name 1 &
	record_script 'echo leaf 3; (echo leaf 40); /bin/echo leaf 500' -m "$1"
	expect_recorded fx_leaf=543 fx_a_name_of_more_than_thirty_characters=0
}

sees_the_first_system_call_and_none_of_its_own() {
	fprof record -o "$tmp/out" -f "${sys}_execve ${sys}_exit_group ${sys}_ioctl" true
	expect_recorded "$sys"_{execve=1,exit_group=1,ioctl=0}
}

passes_on_the_exit_status() {
	expect_exit 42 record_script 'echo leaf 1; exit 42'
	expect_recorded fx_leaf=1
	expect_exit 137 record_script 'kill -KILL $$'
}

chosen_functions_get_a_graph_with_histograms() {
	local release

	release=$(uname -r)
	cd "$tmp"
	fprof record -f 'fx_*' -- echo nest 100 300 200 >"$fixture_files/command"
	expect_match "$(fprof export --format folded --weight calls)" 'echo;fx_foo;fx_bar;fx_baz 1'
	expect_match "$(fprof hist fx_baz)" '100.00%  #'
	text=$(fprof report)
	expect_match "$text" "graph mode.*host $HOSTNAME, Linux ${release//+/.}"
	expect_match "$text" $'command: echo nest 100 300 200\n# settings: filter fx_.\n# lost: nothing\n# overhead: [0-9.]+ times slower'

	fprof record -f 'fx_*' true
	expect_match "$(fprof report profile.fprof.old)" fx_baz
}

tells_namesakes_apart() {
	record_script 'echo twins 3 5'
	expect_recorded 'fx_twin#1=3' 'fx_twin#2=5'
}

chooses_functions_and_cpus() {
	record_script 'echo pin 0; echo leaf 1; echo pin 1; echo leaf 20; echo spin 1' -N fx_spin -C 1
	expect_recorded fx_leaf=20 fx_spin=0
}

follows_a_process_until_it_exits() {
	hold fixture leaf 7
	record_in_background -p "$held"
	fixture leaf 100
	resume "$held"
	wait_for "$recorder"
	expect_recorded fx_leaf=7
}

follows_all_that_pidof_prints() {
	local first

	hold fixture leaf 7
	first=$held
	hold fixture leaf 20
	case $1 in
	words) record_in_background -p "$first" "$held" -m count ;;
	quoted) record_in_background -p "$first $held" ;;
	esac
	fixture leaf 100
	resume "$first" "$held"
	wait_for "$recorder"
	expect_recorded fx_leaf=27
}

a_daemon_is_pointed_out() {
	# shellcheck disable=SC2016 # for the inner shell
	attempt record sh -c 'setsid sleep 1000 & echo $! >"$0"' "$tmp/pid"
	slurp "$tmp/pid"
	defer kill "$text"
	expect_match "$complaint" "as a daemon does.* -p $text\$"

	# Neither an orphan that has ended nor a child of the shell before fprof is one.
	# shellcheck disable=SC2016 # for the inner shells
	attempt sh -c 'sleep 1000 & echo $! >"$0/pid"; exec fprof record -o "$0/out" -f fx_leaf sh -c "$1"' \
		"$tmp" 'orphan=$(true & echo $!); while [ -e /proc/$orphan ]; do sleep 0.1; done'
	slurp "$tmp/pid"
	defer kill "$text"
	expect_no_match "$complaint" daemon
}

command_runs_as_the_user() {
	local file

	echo 'ada:x:4321:4322::/home/of ada:/bin/dash' >"$tmp/passwd"
	printf '%s\n' own:x:4322: club:x:4323:bob,ada others:x:4324:bob >"$tmp/group"
	for file in passwd group; do
		mount --bind "$tmp/$file" /etc/$file
		defer umount /etc/$file
	done
	# shellcheck disable=SC2016 # for the inner shell
	text=$(KEPT=yes XDG_RUNTIME_DIR=/run/user/0 record --user "$1" -f "${sys}_execve ${sys}_setuid" sh -c '
		echo "$USER,$LOGNAME,$HOME,$SHELL,$KEPT,$XDG_RUNTIME_DIR."; exec /bin/cat /proc/self/status')
	expect_match "$text" '^ada,ada,/home/of ada,/bin/dash,yes,\.'
	expect_match "$text" $'Uid:(\t4321){4}\nGid:(\t4322){4}\n.*Groups:\t4322 4323 \n'
	expect_match "$text" $'CapPrm:\t0+\nCapEff:\t0+\n'
	expect_recorded "$sys"_{execve=2,setuid=0}

	install -m 700 /bin/true "$tmp/private"
	expect_complaint "cannot run $tmp/private as ada: Permission denied" record --user "$1" "$tmp/private"
	expect_complaint 'as ada: Operation not permitted' \
		setpriv --bounding-set -setuid fprof record -o "$tmp/out" -f fx_leaf --user "$1" true
}

# with_mounts SCRIPT FPROF-ARGUMENT...: runs fprof after SCRIPT, which changes only its mounts.
with_mounts() {
	unshare --mount sh -ec "$1; exec fprof \"\$@\"" - "${@:2}"
}

read_only_tracefs_is_named_or_passed_over() {
	local protect="umount -a -t tracefs; mount -t tracefs none $tracing; mount -o remount,bind,ro $tracing"

	expect_complaint "read-only at $tracing.*remount,rw" with_mounts "$protect" record -o "$tmp/out" true
	expect_exit 1 with_mounts "$protect" doctor >"$tmp/doctor"
	slurp "$tmp/doctor"
	expect_match "$text" 'MISSING +tracefs +tracefs is mounted read-only'
	expect_match "$(with_mounts "$protect" list fx_leaf)" fx_leaf

	with_mounts "$protect; mount --mkdir -t tracefs none $tmp/second" \
		record -o "$tmp/out" -f fx_leaf echo leaf 3 >"$fixture_files/command"
	expect_recorded fx_leaf=3
}

tracefs_is_found_under_debugfs() {
	with_mounts 'umount -a -t tracefs' record -o "$tmp/out" -f fx_leaf echo leaf 3 >"$fixture_files/command"
	expect_recorded fx_leaf=3
}

follows_a_cgroup() {
	make_cgroup /recorded
	record_script 'echo leaf 100; echo 0 >/sys/fs/cgroup/recorded/cgroup.procs; echo leaf 7' \
		--cgroup "$1"
	expect_recorded fx_leaf=7
}

duration_ends_a_command() {
	record -d 0.2 -- sleep 1000
	expect_match "$(fprof report -i "$tmp/out")" 'command: sleep 1000'
}

saves_on_a_signal() {
	record_in_background -a
	fixture leaf 9
	kill "-$1" "$recorder"
	wait_for "$recorder"
	expect_recorded fx_leaf=9
}

is_unowned() {
	read_status
	[[ ${status[owner]} == none ]]
}

settings_neither_leak_in_nor_out() {
	local setting left=(mode=count filter=fx_spin notrace=fx_leaf cpus=3 pids=1 sleep_time=0)

	configure "${left[@]}"
	set_global_filter fx_spin
	record_script 'echo pin 0; echo leaf 2'
	expect_recorded fx_leaf=2

	rm "$tmp/out"
	record_in_background -F 99 -- sleep 5
	end_job "$recorder"
	wait_until is_unowned
	expect_status state=stopped
	expect_hooked -eq 0
	for setting in "${left[@]}" histogram=0 sample_hz=0; do
		expect_file "$profiler/${setting%=*}" "${setting#*=}"
	done
	expect -z "$(find "$tmp" -name out -o -name '.fprof*')"
}

leaves_a_run_alone() {
	profile count
	fixture leaf 4
	expect_complaint 'already going on.*echo 0' record touch "$tmp/ran"
	expect ! -e "$tmp/ran"
	expect_status state=running
	expect_hits fx_leaf=4
	stop

	record_in_background
	expect_complaint "process $recorder is already" record true
	kill "$recorder"
	wait_for "$recorder"
}

other_writers_cannot_disturb_the_run() {
	record_in_background -a
	fixture leaf 1000
	expect_error EBUSY put "$switch" 0
	expect_error EBUSY put "$profiler/rotate" 1
	# This acts only on the text of trace_stat/.
	configure threshold_us=1000000
	fixture leaf 11
	kill -TERM "$recorder"
	wait_for "$recorder"
	expect_recorded fx_leaf=1011
}

loads_the_module() {
	unload_profiler
	expect_complaint 'make install.*FPROF_KO' env -u FPROF_KO fprof record -o "$tmp/out" true
	expect_match "$(fprof doctor)" 'not loaded; record will load it'
	record_script 'echo leaf 2'
	expect_recorded fx_leaf=2
}

errors_name_the_cause_and_the_next_step() {
	echo precious >"$tmp/out"
	expect_complaint "'nothing_\*' matches no function.*fprof list" record -f 'nothing_*' true
	expect_complaint 'cannot start.*check -f, -N' record -N 'fx_*' true
	expect_complaint "cgroup.*/missing.*give the path" record --cgroup /missing true
	expect_complaint "cpus.*3-1.*give CPUs" record -C 3-1 true
	expect_complaint 'needs root.*sudo' \
		setpriv --reuid 65534 --regid 65534 --clear-groups fprof record -o /dev/null true
	expect_complaint 'tracefs is not mounted.*mount -t tracefs' \
		unshare --mount sh -c 'umount -a -l -t tracefs,debugfs && fprof record -o /dev/null true'
	expect_file "$tmp/out" precious
}

full_disk_loses_nothing() {
	mkdir "$tmp/full"
	mount -t tmpfs -o size=4k none "$tmp/full"
	defer umount "$tmp/full"
	echo precious >"$tmp/full/out"
	TMPDIR=$tmp expect_complaint 'No space left.*instead' \
		fprof record -o "$tmp/full/out" -f fx_leaf -- echo leaf 6 >"$fixture_files/command"
	expect_file "$tmp/full/out" precious
	mv "$tmp"/rescued-*.fprof "$tmp/out"
	expect_recorded fx_leaf=6
}

a_stop_that_fails_loses_nothing() {
	record_in_background -a
	fixture leaf 8
	mount --bind /dev/full "$switch"
	defer umount "$switch"
	kill -TERM "$recorder"
	wait_for "$recorder"
	expect_status state=stopped
	expect_recorded fx_leaf=8
}

standard_output_has_nothing_but_the_profile() {
	attempt fprof record -o "$1" -f "${sys}_write" -- echo hello >"$tmp/out"
	expect_match "$complaint" $'(^|\n)hello\n'
	expect_recorded "${sys}_write=1"
}

a_command_that_cannot_be_executed_is_named() {
	echo '#!/no/such/interpreter' >"$tmp/script"
	chmod +x "$tmp/script"
	expect_complaint "cannot run $tmp/script: No such file" record "$tmp/script"
}

a_command_gets_the_default_sigpipe() {
	expect_exit 141 record_script 'kill -PIPE $$'
}

the_advice_for_a_full_table_works() {
	local size=4 round

	for round in {1..6}; do
		attempt fprof record -o "$tmp/out" -m count --buffer-kb "$size" -- ls -l /proc/self/
		[[ $complaint =~ try\ --buffer-kb\ ([0-9]+) ]] || break
		size=${BASH_REMATCH[1]}
	done
	expect "$round" -gt 1
	expect_no_match "$complaint" lost
}

losses_are_announced() {
	attempt record_script 'echo recurse 150 0'
	expect_match "$complaint" 'lost: [0-9]+ calls nested too deeply'
	expect_match "$(fprof report -i "$tmp/out")" '# lost: [0-9]+ calls nested too deeply'
}

file_is_for_anybody_and_has_no_kernel_address() {
	record_script 'echo spin 50000' -F 997
	# Every kernel address begins with these bytes, in either spelling.
	expect_no_match "$(od -An -v -tx8 "$tmp/out")" ' ffffffff[89a-c]| ffff[89a-e]'
	expect_failure grep -aq 'ffffffff[89a-c]\|ffff[89a-e][0-9a-f]\{11\}' "$tmp/out"
	expect_match "$(setpriv --reuid 65534 fprof report -i "$tmp/out")" fx_spin
}

reads_the_tables_as_text() {
	profile time
	fixture nest 10 10 10
	fixture leaf 12
	stop
	read_tables
	read_report_of "$profiler/trace_stat"
	expect "${report[fx_leaf.hits]}" -eq 12
	expect "${report[fx_foo.total_ns]}" -eq "${time_ns[fx_foo]}"
}

list_agrees_with_what_record_selects() {
	local lines

	expect "$(fprof list 'fx_le?f')" = 'fx_leaf [fprof_fixture]'
	fprof list 'vfs_*read*' 'fx_l*:mod:fprof_*' >"$tmp/list"
	mapfile lines <"$tmp/list"
	start 'filter=vfs_*read* fx_l*:mod:fprof_*'
	expect_status "functions=${#lines[@]}"
	expect_complaint "no function matches 'nothing'" fprof list nothing
}

doctor_knows_the_hook() {
	profile time
	read_status
	text=$(fprof doctor)
	expect_match "$text" "time, graph +${status[hook]}"
	expect_match "$text" 'rust_fprof is running'
	expect_exit 1 setpriv --reuid 65534 --regid 65534 --clear-groups fprof doctor >"$tmp/doctor"
	slurp "$tmp/doctor"
	expect_match "$text" 'MISSING +privileges +not root'
}

test_case follows_a_command_and_its_children_only "${hooked_modes[@]}"
test_case sees_the_first_system_call_and_none_of_its_own
test_case passes_on_the_exit_status
test_case chosen_functions_get_a_graph_with_histograms
test_case tells_namesakes_apart
test_case chooses_functions_and_cpus
test_case follows_a_process_until_it_exits
test_case follows_all_that_pidof_prints words quoted
test_case a_daemon_is_pointed_out
test_case command_runs_as_the_user ada 4321
test_case read_only_tracefs_is_named_or_passed_over
test_case --needs CONFIG_TRACEFS_AUTOMOUNT_DEPRECATED tracefs_is_found_under_debugfs
test_case follows_a_cgroup /recorded /sys/fs/cgroup/recorded/
test_case duration_ends_a_command
test_case saves_on_a_signal INT TERM
test_case settings_neither_leak_in_nor_out
test_case leaves_a_run_alone
test_case other_writers_cannot_disturb_the_run
test_case loads_the_module
test_case errors_name_the_cause_and_the_next_step
test_case full_disk_loses_nothing
test_case a_stop_that_fails_loses_nothing
test_case standard_output_has_nothing_but_the_profile - /dev/stdout
test_case a_command_that_cannot_be_executed_is_named
test_case a_command_gets_the_default_sigpipe
test_case the_advice_for_a_full_table_works
test_case losses_are_announced
test_case file_is_for_anybody_and_has_no_kernel_address
test_case reads_the_tables_as_text
test_case list_agrees_with_what_record_selects
test_case doctor_knows_the_hook
run_cases
