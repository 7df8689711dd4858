# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154
#
# What only the snapshot holds, read through fprof.

declare -A info report path_calls path_ns

# Fills "info" with the times in the snapshot's info.
read_info() {
	local fields i

	head -c 4096 "$profiler/snapshot" | tr -c 'a-z0-9_' '\n' >"$tmp/info"
	mapfile -t fields <"$tmp/info"
	info=()
	for i in "${!fields[@]}"; do
		[[ ${fields[i]} != [a-z]*_?s ]] || info[${fields[i]}]=${fields[i + 1]:-}
	done
}

read_report() {
	read_report_of "$profiler/snapshot"
}

# read_report_of FILE: fills "report", by FUNCTION.COLUMN.
read_report_of() {
	local columns row i

	fprof report -i "$1" --idle --format csv >"$tmp/report"
	report=()
	{
		IFS=, read -ra columns
		while IFS=, read -ra row; do
			# A quoted name has commas, as those of fprof's own generic functions do.
			[[ ${row[0]} != '"'* ]] || continue
			for i in "${!row[@]}"; do
				report[${row[0]}.${columns[i]}]=${row[i]}
			done
		done
	} <"$tmp/report"
}

read_folded() {
	read_folded_of "$profiler/snapshot" "$@" --idle
}

# read_folded_of FILE ARRAY OPTION...: fills ARRAY by path.
read_folded_of() {
	local -n weights=$2
	local line lines path

	fprof export -i "$1" --format folded "${@:3}" >"$tmp/folded"
	mapfile -t lines <"$tmp/folded"
	# For the log of a case that fails.
	printf '%s\n' "${lines[@]::40}"
	weights=()
	for line in "${lines[@]}"; do
		# Frames without a name make one line for each process.
		path=${line% *}
		weights["$path"]=$((${weights[$path]:-0} + ${line##* }))
	done
}

# Fills path_calls. In a sampled profile, calls are samples.
read_path_calls() {
	read_folded path_calls --weight calls
}

# Fills path_ns with self times.
read_path_times() {
	read_folded path_ns --weight time
}

# sum_paths ARRAY REGEX: sets "sum" to the weight of the paths that match.
sum_paths() {
	local -n summands=$1
	local path

	sum=0
	for path in "${!summands[@]}"; do
		[[ ! $path =~ $2 ]] || sum=$((sum + ${summands[$path]}))
	done
}

# expect_paths ARRAY REGEX OPERATOR NUMBER: compares their weight, as test(1) does.
expect_paths() {
	sum_paths "$1" "$2"
	test "$sum" "$3" "$4" || fail "paths that match '$2' weigh $sum, and not $3 $4"
}

# expect_calls PATH=CALLS...: the tree has these paths to functions, and no others.
expect_calls() {
	local pair total=0

	read_path_calls
	for pair; do
		expect "${pair%=*}=${path_calls[${pair%=*}]:-0}" = "$pair"
		total=$((total + ${pair##*=}))
	done
	expect_paths path_calls ';.*[^]]$' -eq "$total"
}
