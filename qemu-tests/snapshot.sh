#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The snapshot file, and the statistics that only it holds.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

no_snapshot_before_the_first_run() {
	reload_profiler
	expect_error ENODATA cat "$profiler/snapshot"
}

snapshot_agrees_with_the_tables() {
	profile "$1"
	fixture pin 0
	fixture leaf 100
	fixture pin 3
	fixture leaf 23
	read_report
	expect "${report[fx_leaf.hits]}" -eq 123
	expect "${report[fx_leaf.module]}" = fprof_fixture

	fixture leaf 1
	stop
	read_report
	expect_hits "fx_leaf=${report[fx_leaf.hits]}" fx_leaf=124
	[[ $1 == @(count|paths) ]] || expect_ns "${time_ns[fx_leaf]}" "${report[fx_leaf.total_ns]}" "${time_ns[fx_leaf]}"
	cmp <(cat "$profiler/snapshot") <(cat "$profiler/snapshot")
}

snapshot_is_copied_at_the_open() {
	local early

	profile time
	fixture leaf 10
	exec {early}<"$profiler/snapshot"
	stop
	start
	dd bs=7 status=none <&"$early" >"$tmp/snapshot"
	read_report_of "$tmp/snapshot"
	expect "${report[fx_leaf.hits]}" -eq 10
}

snapshot_describes_its_run() {
	local pair

	profile time 'filter=fx_recurse fx_foo' sleep_time=0
	fixture recurse 150 0
	stop
	read_status
	configure mode=count sleep_time=1
	cat "$profiler/snapshot" >"$tmp/snapshot"
	expect "$(head -c 16 "$tmp/snapshot" | od -An -tx1)" = \
		' 89 46 50 52 4f 46 0d 0a 01 00 00 00 00 00 00 00'
	text=$(tr '\0' = <"$tmp/snapshot")
	for pair in mode=time sleep_time=0 functions=2 $'filter=fx_recurse\nfx_foo\n?' 'duration_ns=[1-9][0-9]+' \
		"lost_shadow_stack=${status[lost_shadow_stack]}"; do
		expect_match "$text" "$pair="
	done
}

snapshot_holds_no_kernel_address() {
	profile "$1" 'filter=fx_* ksys_write' histogram=1 sample_hz=1000
	fixture nest 10000 10000 10000
	stop
	read_report
	expect "${report[fx_baz.hits]}" -eq 1
	# The checksum, at the end, can be any number.
	expect_no_match "$(head -c -8 "$profiler/snapshot" | od -An -tx8)" ' ffff([89a-e]|ffff[89a-e])'
}

# spin_each US...: leaves the lists sorted, so that they bound the Nth shortest call.
spin_each() {
	local us

	shortest=() longest=()
	for us; do
		bound_call fx_spin spin "$us"
	done
	mapfile -t shortest < <(printf '%s\n' "${shortest[@]}" | sort -n)
	mapfile -t longest < <(printf '%s\n' "${longest[@]}" | sort -n)
}

self_min_and_max_are_kept() {
	profile "$1"
	fixture masked nest 1000 3000 2000
	read_report
	expect_duration "${report[fx_foo.self_ns]}" fx_foo fx_bar
	expect_duration "${report[fx_bar.self_ns]}" fx_bar fx_baz
	expect_duration "${report[fx_baz.self_ns]}" fx_baz

	spin_each 2000 500 8000 1000
	read_report
	expect_ns "${shortest[0]}" "${report[fx_spin.min_ns]}" "${longest[0]}"
	expect_ns "${shortest[3]}" "${report[fx_spin.max_ns]}" "${longest[3]}"
}

percentiles_are_within_15_percent() {
	local p

	profile "$1" histogram=1
	spin_each {200..3170..30}
	stop
	read_report
	# Either neighbour of the exact rank will do.
	for p in 50 90 99; do
		expect_between $((shortest[p - 1] * 85 / 100)) "${report[fx_spin.p${p}_ns]}" \
			$((longest[p] * 115 / 100))
	done
}

no_percentiles_without_histograms() {
	profile time
	fixture spin 100
	read_report
	expect "${report[fx_spin.hits]}" -eq 1
	expect -z "${report[fx_spin.p50_ns]:-}"
}

test_case no_snapshot_before_the_first_run
test_case snapshot_agrees_with_the_tables "${hooked_modes[@]}"
test_case snapshot_is_copied_at_the_open
test_case snapshot_describes_its_run
test_case snapshot_holds_no_kernel_address count graph
test_case self_min_and_max_are_kept "${timed_modes[@]}"
test_case percentiles_are_within_15_percent "${timed_modes[@]}"
test_case no_percentiles_without_histograms
run_cases
