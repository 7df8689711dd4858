#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The names that fprof gives to sampled user frames.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

readonly source=${0%/*}/helpers/fprof-split.c programs=/dev/shm/fprof-symbols
readonly with_programs=${0%/*}/lib/with-programs
readonly heavy='both;split::heavy\(\)' light='both;split::light'

# Where the linker puts the code of a small program: on a page of its own, or after the headers.
case $HOSTTYPE in
x86_64) readonly code_offset='0x1[0-9a-f]{3}' ;;
aarch64) readonly code_offset='0x[0-9a-f]{3}' ;;
esac

# toolchain COMMAND...: runs in $programs, whatever compiler the host has.
toolchain() {
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount sh -ec 'mount --bind "$1/usr" /usr; cd "$2"; shift 2; exec "$@"' \
		- "$FPROF_TOOLCHAIN_ROOT" "$programs" "$@"
}

# A PIE program and its shared library, with debug information, for all cases.
build_programs() {
	[[ ! -e $programs/split ]] || return 0
	mkdir -p "$programs"
	cp "$source" "$programs"
	toolchain gcc -O1 -g -DLIBRARY -fPIC -shared -o liblight.so fprof-split.c
	# shellcheck disable=SC2016 # for the dynamic linker
	toolchain gcc -O1 -g -DPROGRAM -fPIE -pie -o split fprof-split.c -L. -llight \
		-Wl,--build-id=0x0123456789abcdef,-rpath,'$ORIGIN'
}

sample() {
	fprof record -m sample -F 1999 -o "$tmp/out" "$@"
}

# read_stacks OPTION...: sets "text" to the folded stacks.
read_stacks() {
	text=$(fprof export -i "$tmp/out" --format folded --weight samples "$@")
}

expect_both_named() {
	read_stacks
	expect_match "$text" "main;$heavy"
	expect_match "$text" "main;$light"
}

shares_are_right_within_two_points() {
	local in_heavy samples error

	sample fprof-split 4000
	read_report_of "$tmp/out"
	in_heavy=${report[split::heavy().samples]}
	samples=$((in_heavy + ${report[split::light.samples]}))
	error=$((in_heavy - 3 * samples / 4))
	expect "$samples" -ge 100
	# A busy host swallows timer interrupts. With fewer than 7,500 samples, four
	# standard deviations are more than two points.
	((50 * ${error#-} <= samples || error * error <= 3 * samples)) ||
		fail "$in_heavy of $samples samples are not three quarters"
	expect_match "$(fprof report -i "$tmp/out")" 'overhead: [0-9.]+ times slower'
}

pie_and_library_have_lines_and_inlined_frames() {
	local line

	build_programs
	sample "$programs/split" 400
	read_stacks
	expect_match "$text" "main;$heavy;burn "
	expect_match "$text" "main;$light;burn "

	line=$(grep -n 'burn(3' "$source")
	read_stacks --key srcline
	expect_match "$text" "split::heavy\(\) \(fprof-split.c:${line%%:*}\);burn \(fprof-split.c:"
	read_stacks --key address
	expect_match "$text" "split::light@$code_offset;burn"
	expect_match "$(fprof report -i "$tmp/out" --by module)" '\[\.\] split .*\[\.\] liblight.so '
}

# Both programs are at the same address in the same process, and are gone at the end.
exec_exit_and_deletion_lose_no_name() {
	cp "$(type -P fprof-split)" "$tmp/first"
	cp "$FPROF_TOOLCHAIN_ROOT/usr/bin/busybox" "$tmp/busybox"
	cd "$tmp"
	cat >script <<-'EOF'
		i=0
		while [ $((i += 1)) -lt 5000 ]; do :; done
		exec ./first 1500
	EOF
	sample sh -c './busybox sh script; rm first'
	expect_both_named
	expect_match "$text" 'busybox;[^ ]*busybox\+0x'
	expect_no_match "$text" 'busybox;[^ ]*split::'
}

process_from_before_the_run_is_named() {
	local worker

	fprof-split 1000000 &
	worker=$!
	sample -p "$worker" -d 0.5
	expect_both_named
}

# in_container ARGUMENT...: runs fprof-split with a root and PIDs of its own.
in_container() {
	mkdir "$tmp/root"
	# shellcheck disable=SC2016 # for the inner shell
	sample unshare --mount --pid --fork sh -ec 'mount -t tmpfs none "$1"; mkdir "$1/tmp"
		cp "$2" "$1/contained"; root=$1; shift 2; exec chroot "$root" /contained "$@"' \
		- "$tmp/root" "$(type -P fprof-split)" "$@"
}

container_is_named() {
	in_container 400
	expect_both_named
}

overlay_is_named() {
	mkdir "$tmp"/{lower,upper,work,merged}
	cp "$(type -P fprof-split)" "$tmp/lower"
	# shellcheck disable=SC2016 # for the inner shell
	sample unshare --mount sh -ec 'cd "$1"
		mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none merged
		merged/fprof-split 400' - "$tmp"
	expect_both_named
}

perf_map_names_generated_code() {
	if [[ $1 == container ]]; then
		in_container 400 private
	else
		attempt sample fprof-split 400 "$1"
		expect_no_match "$complaint" lost
	fi
	read_stacks
	expect_match "$text" ';generated loop [0-9]'
}

program_in_a_memfd_is_named() {
	build_programs
	case $1 in
	static) sample from-memory "$(type -P fprof-split)" 400 ;;
	pie) LD_LIBRARY_PATH=$programs sample from-memory "$programs/split" 400 ;;
	esac
	expect_both_named
	expect_match "$(fprof report -i "$tmp/out")" 'split::heavy\(\) \[memfd:copy\]'
}

stripped_go_program_has_names_and_lines() {
	printf 'if true; then echo %s; fi\n' {1..5000} >"$tmp/script"
	expect_failure grep -qF .symtab "$FPROF_PROGRAMS_ROOT/usr/bin/shfmt"
	sample "$with_programs" shfmt "$tmp/script" >/dev/null
	read_stacks
	expect_match "$text" ';runtime\.main;main\.main;[^ ]*/syntax\.\(\*Parser\)\.Parse;'
	read_stacks --key srcline
	expect_match "$text" ';runtime\.main \(proc\.go:[0-9]+\);main\.main \('
}

# Makes $tmp/stripped, and its debug file below $tmp/debug.
split_off_debug_file() {
	build_programs
	mkdir -p "$tmp/debug/.build-id/01"
	cp "$programs/liblight.so" "$tmp"
	toolchain strip -o "$tmp/stripped" split
	toolchain objcopy --only-keep-debug split "$tmp/debug/.build-id/01/23456789abcdef.debug"
}

stripped_program_needs_its_debug_file() {
	split_off_debug_file
	sample "$tmp/stripped" 300
	read_stacks
	expect_match "$text" ";stripped\+$code_offset;split::light"
	sample --debug-dir "$tmp/debug" "$tmp/stripped" 300
	expect_both_named
	expect_match "$text" "$heavy;burn "
}

is_serving() {
	expect -d "/proc/$server"
	DEBUGINFOD_CACHE_PATH=$tmp/probe DEBUGINFOD_URLS=$1 \
		attempt "$with_programs" debuginfod-find debuginfo 0123456789abcdef >/dev/null && return
	# It would remember the miss.
	rm -rf "$tmp/probe"
	return 1
}

debuginfod_gives_the_debug_file() {
	local server url=http://127.0.0.1:8002

	split_off_debug_file
	"$with_programs" debuginfod -p "${url##*:}" -d :memory: -c 1 -C2 -F "$tmp/debug" >"$tmp/log" 2>&1 &
	server=$!
	wait_until is_serving "$url"
	export DEBUGINFOD_CACHE_PATH=$tmp/cache

	sample "$tmp/stripped" 300
	read_stacks
	expect_no_match "$text" "$heavy"
	DEBUGINFOD_URLS=$url attempt sample "$tmp/stripped" 300
	expect_match "$complaint" "downloading debug file 0123456789abcdef from $url"
	expect_both_named
	expect_match "$text" "$heavy;burn "

	end_job "$server"
	DEBUGINFOD_URLS=$url sample "$tmp/stripped" 300
	expect_both_named
	rm -r "$tmp/cache"
	DEBUGINFOD_URLS=$url attempt sample "$tmp/stripped" 300
	expect_match "$complaint" "from $url, which DEBUGINFOD_URLS names: .*refused"
	read_stacks
	expect_match "$text" ";stripped\+$code_offset;split::light"
}

# Leaves the newest file of $tmp/spool in $tmp/out.
newest_interval_has_heavy() {
	local files=("$tmp"/spool/*.fprof)

	[[ -e ${files[-1]} ]] && cp "${files[-1]}" "$tmp/out" && read_stacks && [[ $text =~ $heavy ]]
}

debug_file_is_read_once_for_all_intervals() {
	split_off_debug_file
	"$tmp/stripped" 1000000 &
	fprof record -m sample --every 0.3 -o "$tmp/spool" --debug-dir "$tmp/debug" -p $! &
	wait_until newest_interval_has_heavy
	rm -r "$tmp/debug"
	# The first of these may have been named already.
	for _ in 1 2; do
		rm "$tmp"/spool/*.fprof
		wait_until newest_interval_has_heavy
	done
}

# sample_in_background OPTION...: sets "recorder" once the run has started.
sample_in_background() {
	fprof record -m sample -F 1999 -o "$tmp/out" "$@" 2>"$tmp/notes" &
	recorder=$!
	wait_until grep -q 'recording in' "$tmp/notes"
}

stop_recorder() {
	kill -TERM "$recorder"
	wait_for "$recorder"
}

# Each copy is a file of its own. The last one comes when no descriptor is left.
more_programs_than_descriptors_are_named() {
	local i

	for i in {1..100}; do
		cp /bin/true "$tmp/program$i"
	done
	cp "$(type -P fprof-split)" "$tmp/last"
	ulimit -n 96
	# shellcheck disable=SC2016 # for the inner shell
	sample sh -c 'for program in "$0"/program*; do "$program"; done; "$0/last" 300' "$tmp"
	expect_both_named
}

files_of_other_processes_are_not_held() {
	cp "$(type -P fprof-split)" "$tmp/profiled"
	cp "$tmp/profiled" "$tmp/bystander"
	make_cgroup /sampled
	hold in_cgroup /sampled "$tmp/profiled" 300
	case $1 in
	pid)
		# A second process keeps the recording going.
		sleep 1000 &
		sample_in_background -p "$held,$!"
		;;
	cgroup) sample_in_background --cgroup /sampled ;;
	esac
	"$tmp/bystander" 200
	resume "$held"
	text=$(ls -l "/proc/$recorder/fd/")
	expect_match "$text" "$tmp/profiled"
	expect_no_match "$text" "$tmp/bystander"
	rm "$tmp/profiled"
	stop_recorder
	expect_both_named
}

# fprof reads ELF files in a second process, which this one cannot start.
a_reader_that_fails_costs_only_names() {
	cp "$(type -P fprof)" "$tmp/fprof"
	# shellcheck disable=SC2016 # for the inner shell
	attempt "$tmp/fprof" record -m sample -o "$tmp/out" -- \
		sh -c 'chmod a-x "$0"; fprof-split 200' "$tmp/fprof"
	expect_match "$complaint" 'lost: [0-9]+ files that were .*unreadable'
	read_stacks
	expect_match "$text" 'fprof-split;[^ ]*fprof-split\+0x'
}

names_outlast_a_cpus_absence() {
	sample_in_background -a
	# So that fprof cannot see it offline, as in a suspend.
	kill -STOP "$recorder"
	set_online 1 0
	set_online 1 1
	kill -CONT "$recorder"
	taskset -c 1 sh -c 'fprof-split 1000; :'
	stop_recorder
	expect_both_named
}

main_thread_has_exited() {
	slurp "/proc/$1/stat"
	[[ $text == *') Z '* ]]
}

process_without_its_main_thread_is_named() {
	local worker

	cp "$(type -P fprof-worker)" "$tmp/worker"
	"$tmp/worker" &
	worker=$!
	wait_until main_thread_has_exited "$worker"
	rm "$tmp/worker"
	sample -p "$worker" -d 0.5
	read_stacks
	expect_match "$text" ';outlive_main [0-9]'
}

# The second version has other names at the same addresses.
overwritten_program_gets_no_names_of_its_successor() {
	cd "$tmp"
	cp "$(type -P fprof-split)" app
	LC_ALL=C sed 's/5heavyEv/5otherEv/g' app >second
	# shellcheck disable=SC2016 # for the inner shell
	attempt sample sh -c 'ln app before; ./before 300; cp second app; [ $0 = idle ] || ./app 300' "$1"
	expect_match "$complaint" 'lost: 1 files that were overwritten'
	read_stacks --task before
	expect_match "$text" 'before\+0x'
	expect_no_match "$text" 'split::'
	[[ $1 != idle ]] || return 0
	read_stacks --task app
	expect_match "$text" 'both;split::other'
}

code_after_a_symbol_without_a_size_has_offsets() {
	build_programs
	cat >"$programs/sizeless.c" <<-'EOF'
		int abs(int);
		__asm__(".text\n.globl marker\n.type marker, %function\nmarker: nop");
		static void stripped(void) { for (int i = 0; i < 4000000; i++) abs(i); }
		int main(void) {
			stripped();
			__asm__("inner_label:");
			for (volatile int i = 0; i < 20000000; i++);
		}
	EOF
	toolchain gcc -O0 -fno-builtin -o sizeless sizeless.c
	toolchain strip -N stripped sizeless
	sample "$programs/sizeless"
	read_stacks
	expect_match "$text" ";main;sizeless\+$code_offset [0-9]"
	expect_match "$text" ';main [0-9]'
	expect_no_match "$text" ';main;(marker|_init)|inner_label'
}

hits_stand_beside_sampled_time() {
	fprof record -m count -F 997 -f fx_spin -o "$tmp/out" -- \
		sh -c 'for i in 1 2 3 4 5; do echo spin 100000; done' >"$fixture_files/command"
	read_report_of "$tmp/out"
	expect "${report[fx_spin.hits]}" -eq 5
	expect "${report[fx_spin.total_ns]}" -gt 0
	expect "${report[fx_spin.avg_ns]}" -eq $((${report[fx_spin.total_ns]} / 5))
	read_stacks --annotate
	expect_match "$text" "[^]];${syscall_entry}_\[k\];.*;fx_spin_\[k\]"
}

foreign_vmlinux_is_refused() {
	expect_failure sample --vmlinux "$(type -P fprof-split)" true
	expect_match "$complaint" 'another build id than the running kernel'
}

file_needs+=(file:gcc file:busybox)
test_case shares_are_right_within_two_points
test_case pie_and_library_have_lines_and_inlined_frames
test_case exec_exit_and_deletion_lose_no_name
test_case process_from_before_the_run_is_named
test_case container_is_named
test_case overlay_is_named
test_case perf_map_names_generated_code private container memfd posix
test_case --needs CONFIG_SYSVIPC perf_map_names_generated_code sysv
test_case program_in_a_memfd_is_named static pie
test_case --needs file:shfmt stripped_go_program_has_names_and_lines
test_case --needs file:debuginfod debuginfod_gives_the_debug_file
test_case debug_file_is_read_once_for_all_intervals
test_case stripped_program_needs_its_debug_file
test_case more_programs_than_descriptors_are_named
test_case files_of_other_processes_are_not_held pid cgroup
test_case a_reader_that_fails_costs_only_names
test_case names_outlast_a_cpus_absence
test_case process_without_its_main_thread_is_named
test_case overwritten_program_gets_no_names_of_its_successor idle run
test_case code_after_a_symbol_without_a_size_has_offsets
test_case hits_stand_beside_sampled_time
test_case foreign_vmlinux_is_refused
run_cases
