# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# What the benchmarks in the guest share. Under -icount, a nanosecond is an instruction.

set -euo pipefail

tracing=/sys/kernel/tracing
ours=$tracing/rust_fprof
# A few hundred functions, of which each workload calls some.
narrow='vfs_* tcp_* *_fault'

# Time jumps while the guest waits for the host, so nothing measured may come from there.
cp "$(command -v measure)" /dev/shm/measure-workload
ulimit -n 8192
# Where the stack begins decides how many pages a fork copies.
echo 0 >/proc/sys/kernel/randomize_va_space
insmod "$FPROF_KO"

# Runs WORKLOAD under the profiler in DIR. Sets cost, in extra instructions per
# profiled call, and calls, enabling and reading.
profile() {
	local base working figures

	figures=$(/dev/shm/measure-workload "$1" "$2")
	read -r base working enabling reading calls <<<"$figures"
	cost=$(((working - base + calls / 2) / calls))
}

# start_bpftrace PROGRAM: returns when all its probes are attached.
start_bpftrace() {
	local usr=$FPROF_TOOLCHAIN_ROOT/usr
	local lib=$usr/lib/x86_64-linux-gnu

	rm -f /dev/shm/attached
	mkfifo /dev/shm/attached
	"$lib/ld-linux-x86-64.so.2" --library-path "$lib" "$usr/bin/bpftrace" -q -B line \
		-e "BEGIN { print(1); } $1" >/dev/shm/attached &
	bpftrace=$!
	exec 4</dev/shm/attached
	# BEGIN runs before the other probes are attached, but its output is read after.
	read -r -u 4 _
}

stop_bpftrace() {
	kill -KILL "$bpftrace"
	wait "$bpftrace" 2>/dev/null || true
	exec 4<&-
}

has_spare_cpus() {
	[[ $(</sys/devices/system/cpu/possible) != 0 ]]
}

status() {
	awk -v key="$1:" '$1 == key { print $2 }' "$ours/status"
}

# Prints NUMERATOR / DENOMINATOR with two decimals, unless noise has swallowed the latter.
ratio() {
	local hundredths

	(($2 > 0)) || { printf - && return; }
	hundredths=$(((100 * $1 + $2 / 2) / $2))
	printf '%d.%02d' $((hundredths / 100)) $((hundredths % 100))
}

# Says whether an arithmetic condition holds.
verdict() {
	if (($1)); then echo met; else echo MISSED; fi
}
