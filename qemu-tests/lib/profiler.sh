# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154
#
# The profiler's files in tracefs.

readonly profiler=$tracing/rust_fprof
readonly switch=$profiler/function_profile_enabled
readonly hooked_modes=(count time graph paths) timed_modes=(time graph)

declare -rA default=(
	[mode]=time [filter]='' [notrace]='' [pids]='' [cgroup]='' [cpus]=''
	[graph_time]=1 [sleep_time]=1 [threshold_us]=0 [text_offset]=0 [histogram]=0
	[below]='' [max_depth]=0 [stacks]=0 [keep_slowest]=0 [keep_failed]=0 [threads]=''
	[roots]=name [overhead]=ignore [sample_hz]=0 [buffer_kb]=0
	[user_stacks_kb]=0 [waits]=0 [event]=time
)

declare -A status hits time_ns average_ns variance

load_profiler() {
	[[ -d /sys/module/rust_fprof ]] || insmod "$FPROF_KO"
}

unload_profiler() {
	rmmod rust_fprof
}

reload_profiler() {
	unload_profiler
	load_profiler
}

reset_profiler() {
	local setting

	stop
	for setting in "${!default[@]}"; do
		configure "$setting=${default[$setting]}"
	done
}

# configure SETTING=VALUE...
configure() {
	local pair

	for pair; do
		put "$profiler/${pair%%=*}" "${pair#*=}" || return
	done
}

# start [SETTING=VALUE]...
start() {
	configure "$@" && put "$switch" 1
}

# profile MODE [SETTING=VALUE]...: starts a run on the fixture's functions.
profile() {
	start "mode=$1" 'filter=fx_*' "${@:2}"
}

stop() {
	put "$switch" 0
}

# The module may be gone, or locked down.
stop_if_possible() {
	stop 2>/dev/null || true
}

read_status() {
	local line lines

	mapfile -t lines <"$profiler/status" || return
	status=()
	for line in "${lines[@]}"; do
		status[${line%%: *}]=${line#*: }
	done
}

# expect_status KEY=VALUE...
expect_status() {
	local pair

	read_status
	for pair; do
		expect "${pair%%=*}=${status[${pair%%=*}]}" = "$pair"
	done
}

expect_no_loss() {
	expect_no_loss_but none
}

# expect_no_loss_but COUNTER
expect_no_loss_but() {
	local key

	read_status
	for key in "${!status[@]}"; do
		[[ $key != lost_* || $key == "$1" ]] || expect "$key=${status[$key]}" = "$key=0"
	done
}

# thousandths VARIABLE DECIMAL
thousandths() {
	local fraction=000

	[[ $2 != *.* ]] || fraction=${2#*.}000
	printf -v "$1" %d $((${2%.*} * 1000 + 10#${fraction::3}))
}

# read_tables [DIRECTORY]: fills hits and time_ns, by NAME and by NAME@CPU, and
# average_ns and variance (in thousandths of a square microsecond) by NAME@CPU.
# "functions" lists the names. Too slow for the tables of all functions.
read_tables() {
	local file line lines row name key ns -

	hits=() time_ns=() average_ns=() variance=() functions=()
	for file in "${1:-$profiler}"/trace_stat/function*; do
		mapfile -t -s 2 lines <"$file" || return
		set -f
		for line in "${lines[@]}"; do
			# shellcheck disable=SC2206 # a here-string would cost a pipe
			row=($line)
			name=${row[0]} key=${row[0]}@${file##*function}
			[[ ${hits[$name]:-} ]] || functions+=("$name")
			hits[$name]=$((${hits[$name]:-0} + row[1]))
			hits[$key]=$((${hits[$key]:-0} + row[1]))
			((${#row[@]} > 2)) || continue
			thousandths ns "${row[2]}"
			time_ns[$name]=$((${time_ns[$name]:-0} + ns))
			time_ns[$key]=$ns
			thousandths "average_ns[$key]" "${row[4]}"
			thousandths "variance[$key]" "${row[6]}"
		done
		set +f
	done
}

# expect_hits NAME[@CPU]=HITS...: the tables have these, and no other function.
expect_hits() {
	local pair name named=' '

	read_tables
	for pair; do
		expect "${pair%=*}=${hits[${pair%=*}]:-0}" = "$pair"
		named+="${pair%%[@=]*} "
	done
	for name in "${functions[@]}"; do
		[[ $named == *" $name "* ]] || fail "unexpected row: $name, with ${hits[$name]} hits"
	done
}

# end_readers PID...: each read-tables must have seen tables, and only sound ones.
end_readers() {
	kill "$@"
	wait_for "$@"
}
