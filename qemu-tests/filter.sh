#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Choosing functions, by the profiler's lists and by ftrace's global ones.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

call_each_once() {
	fixture leaf 1
	fixture nest 0 0 0
}

# expect_selection FUNCTION...: a run with the present settings counts just these.
expect_selection() {
	start
	call_each_once
	stop
	expect_hits "${@/%/=1}"
}

names_and_globs_select() {
	configure mode=count 'filter=fx_leaf fx_foo'
	expect_selection fx_leaf fx_foo
	configure 'filter=fx_ba*'
	expect_selection fx_bar fx_baz
	configure 'filter=*x_baz *fx_lea*'
	expect_selection fx_baz fx_leaf
	configure 'filter=fx_?[a-o][or]'
	expect_selection fx_foo fx_bar
}

negation_takes_back_earlier_entries() {
	configure "mode=$1" 'filter=fx_* !fx_ba* fx_baz'
	expect_selection fx_leaf fx_foo fx_baz
}

notrace_wins_over_filter() {
	configure "mode=$1" 'filter=fx_* fx_bar' 'notrace=fx_ba* !fx_baz'
	expect_selection fx_leaf fx_foo fx_baz
}

module_entries_select() {
	local -A selects=(
		['fx_*:mod:fprof_plugin_*']=fx_plugin_a
		['fx_*:mod:!fprof_fixture']=fx_plugin_a
		['fx_[lp]*:mod:fprof_fixture']=fx_leaf
	)
	local entry

	load_plugin plugin_a
	for entry in "${!selects[@]}"; do
		profile count "filter=$entry"
		call_plugin plugin_a 1
		call_each_once
		stop
		expect_hits "${selects[$entry]}=1"
	done

	profile count filter=:mod:fprof_plugin_a
	call_plugin plugin_a 5
	call_each_once
	expect_hits fx_plugin_a=5 make_calls=1
}

empty_selection_never_means_everything() {
	configure filter=fx_leaf notrace=fx_leaf
	expect_refusal EINVAL start
	configure notrace= 'filter=fx_leaf !fx_leaf'
	expect_refusal EINVAL start

	load_plugin plugin_a
	configure filter=fx_plugin_a
	unload_plugin plugin_a
	expect_refusal EINVAL start
	expect_file "$switch" 0
}

global_lists_apply_when_ours_are_empty() {
	set_global_filter 'fx_*'
	change "$tracing/set_ftrace_notrace" fx_bar ''
	configure "mode=$1"
	expect_selection fx_leaf fx_foo fx_baz
}

own_filter_overrides_the_global_lists() {
	set_global_filter fx_leaf
	change "$tracing/set_ftrace_notrace" fx_bar ''
	configure "mode=$1" 'filter=fx_ba*'
	expect_selection fx_bar fx_baz
}

# change_global_filter_during MODE STATUS_BEFORE
change_global_filter_during() {
	set_global_filter fx_leaf
	start "mode=$1"
	expect_status "global_filter=$2"
	call_each_once
	put "$tracing/set_ftrace_filter" fx_foo
	call_each_once
}

global_filter_is_followed() {
	change_global_filter_during "$1" followed
	expect_status global_filter=followed
	expect_hits fx_leaf=1 fx_foo=1
}

global_filter_is_copied() {
	change_global_filter_during "$1" copied
	expect_status global_filter=changed
	expect_hits fx_leaf=2
}

vmlinux_is_the_kernel_itself() {
	profile count 'filter=fx_leaf:mod:!vmlinux *x_spin:mod:!vmlinux vfs_write:mod:vmlinux'
	fixture leaf 1
	stop
	read_tables
	expect "${hits[fx_leaf]}" -eq 1
	expect "${hits[vfs_write]}" -ge 1
	expect_refusal EINVAL configure filter=fx_leaf:mod:vmlinux
	# A glob waits for a module of such a name.
	start 'filter=vfs_write:mod:vm*'
	expect_status functions=0
}

test_case names_and_globs_select
test_case negation_takes_back_earlier_entries count time
test_case notrace_wins_over_filter count time
test_case module_entries_select
test_case empty_selection_never_means_everything
test_case global_lists_apply_when_ours_are_empty count time
test_case own_filter_overrides_the_global_lists count time
test_case global_filter_is_copied count
test_case --needs fprobe global_filter_is_copied "${timed_modes[@]}"
test_case --needs fgraph global_filter_is_followed "${timed_modes[@]}"
test_case vmlinux_is_the_kernel_itself
run_cases
