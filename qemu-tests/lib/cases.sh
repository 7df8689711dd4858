# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Registers a file's cases, runs each in a subshell under "set -e", and prints KTAP.

readonly ksft_skip=4

cases=()
skip_reasons=()
deferred=()
registered=0

# test_case [--needs NEED]... FUNCTION [VARIANT]...: one case, or one for each
# argument of FUNCTION. It is skipped unless these needs and the file's are met.
# shellcheck disable=SC2154 # prelude.sh has the lists
test_case() {
	local name names need needs=("${basic_needs[@]}" "${file_needs[@]}") reason skip=''

	while [[ $1 == --needs ]]; do
		needs+=("$2")
		shift 2
	done
	for need in "${needs[@]}"; do
		is_met "$need" || skip=${skip:-$reason}
	done

	names=("$1")
	(($# == 1)) || names=("${@:2}") names=("${names[@]/#/$1 }")
	for name in "${names[@]}"; do
		((++registered))
		[[ ! $name =~ ${FPROF_CASES:-.} ]] || cases+=("$name") skip_reasons+=("$skip")
	done
}

# defer COMMAND...: runs when the case ends, however it does. Last in, first out.
defer() {
	deferred=("${*@Q}" "${deferred[@]}")
}

# Prints a line at once. A case's other output is shown only if it fails.
note() {
	echo "# $*" >&"$ktap"
}

# Ends the case, and shows the lines of the test file that led here.
fail() {
	local i lines

	echo "$*"
	mapfile -t -O 1 lines <"$0"
	for ((i = 1; i < ${#BASH_SOURCE[@]} - 1; i++)); do
		[[ ${BASH_SOURCE[i]} != "$0" ]] ||
			echo "at ${0##*/}:${BASH_LINENO[i - 1]}: ${lines[BASH_LINENO[i - 1]]//$'\t'/}"
	done
	exit 1
} >&2

end_jobs() {
	local pids

	jobs -p >"$tmp/jobs"
	mapfile -t pids <"$tmp/jobs"
	((${#pids[@]})) || return 0
	kill -KILL "${pids[@]}"
	wait "${pids[@]}"
} 2>/dev/null

tear_down() {
	local result=$? step

	trap - ERR
	set +e
	end_jobs
	for step in "${deferred[@]}"; do
		eval "$step" || result=1
	done
	exit "$result"
}

# Never call this as a condition, which would switch "set -e" off within it.
run_case() (
	set -eE
	shopt -s inherit_errexit
	trap 'fail "status $? from: $BASH_COMMAND"' ERR
	trap tear_down EXIT
	set_up
	"$@"
)

# The last line of each test file. Each case gets an empty directory, $tmp.
# The status is 1 if a case failed, and 4 if none ran.
run_cases() {
	local i result words line started slow_seconds=5 ran=0 failed=0 scratch=/dev/shm/qemu-tests.$$ numbers=("${!cases[@]}")

	exec {ktap}>&1
	echo "KTAP version 1"
	if ((!registered)); then
		note "${0##*/} has no test_case"
		exit 1
	elif ((!${#cases[@]})); then
		echo "1..0 # SKIP no case matches FPROF_CASES"
		exit $ksft_skip
	fi

	echo "1..${#cases[@]}"
	mkdir "$scratch" "${numbers[@]/#/$scratch/}"
	for i in "${numbers[@]}"; do
		if [[ ${skip_reasons[i]} ]]; then
			echo "ok $((i + 1)) ${cases[i]} # SKIP ${skip_reasons[i]}"
			continue
		fi
		((ran++)) || { unload_modules && set_up_file; } || exit 1
		tmp=$scratch/$i
		read -ra words <<<"${cases[i]}"
		started=$SECONDS
		run_case "${words[@]}" >"$tmp.log" 2>&1
		result=$?
		((SECONDS - started < slow_seconds)) || note "${cases[i]} took $((SECONDS - started)) s"
		if ((result)); then
			while IFS= read -r line || [[ $line ]]; do
				note "$line"
			done <"$tmp.log"
			failed=1
			printf 'not '
		fi
		echo "ok $((i + 1)) ${cases[i]}"
	done
	rm -r "$scratch"
	((ran)) || exit $ksft_skip
	unload_modules || failed=1
	return "$failed"
}
