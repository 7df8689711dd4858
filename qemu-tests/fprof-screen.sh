#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What fprof does in a real terminal, which is tmux.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

terminal() {
	LC_ALL=C.UTF-8 tmux -u -f /dev/null -S "$tmp/tmux" "$@"
}

# open_terminal COLUMNS SCRIPT: the window stays, and shows the script's status.
open_terminal() {
	terminal new-session -d -x "$1" -y 40 -c "$tmp" sh -c "$2"'; echo "ended with $?"; exec cat'
	defer terminal kill-server
	# For the log of a case that fails.
	defer terminal capture-pane -p
}

press() {
	terminal send-keys "$@"
}

shows() {
	screen=$(terminal capture-pane -p)
	[[ $screen =~ $1 ]]
}

# await REGEX: sets "screen".
await() {
	wait_until shows "$1"
}

keep_busy() {
	fixture leaf 50
	fixture nest 100 100 3000
	pause 0.02
}

record_sample_profile() {
	fprof record -o "$tmp/profile.fprof" -f 'fx_*' -- \
		sh -c 'echo nest 100 100 9000; echo branch 2 0; echo long_name 1' >"$fixture_files/command"
}

top_sorts_searches_pauses_and_shows_details() {
	local frozen

	repeat keep_busy &
	open_terminal 100 "fprof top -d 0.3 -f 'fx_*'"
	await $'Hits/s[^\n]*\nfx_foo .*fx_leaf'
	press Left
	await $'by Hits/s.*Hits/s[^\n]*\nfx_leaf '

	press / b a z Enter
	await '/baz +\(1/1\).*q quit'
	expect_no_match "$screen" fx_leaf
	press Enter
	await 'details of fx_baz.*p99.*###.*Callers.*fx_bar'

	press Escape
	await 'functions by'
	press p
	await paused
	frozen=$screen
	pause 1
	shows .
	expect "$screen" = "$frozen"

	press q
	await 'ended with 0'
	expect_no_match "$screen" Hits
	expect_status state=stopped owner=none
}

top_restores_the_terminal_on_sigterm() {
	open_terminal 80 "fprof top -f fx_leaf; stty -a | grep -o ' icanon'"
	await Hits/s
	read_status
	kill "${status[owner]}"
	await $'^ icanon\nended'
	expect_status state=stopped owner=none
}

top_prints_rates_without_a_terminal() {
	repeat keep_busy &
	text=$(fprof top -n 2 -d 0.5 -m count -f fx_leaf)
	expect_match "$text" 'Hits/s.*fx_leaf .*Hits/s.*fx_leaf '
}

tui_folds_searches_and_jumps() {
	record_sample_profile
	open_terminal 100 'fprof tui'
	await '- fx_foo.*- fx_bar.*  fx_baz'
	press Down Enter
	await '\+ fx_foo'
	expect_no_match "$screen" fx_baz

	press / b a z Enter
	await '\(4/.*fx_baz'
	press c
	await 'callers of fx_baz.*fx_baz.*fx_bar.*fx_foo.* sh'
	press Down Down e
	await 'callees of fx_foo.*fx_foo.*fx_bar.*fx_baz'
	press Tab
	await 'functions by Total'
	press q
	await 'ended with 0'
}

tui_opens_folds_and_searches_a_kept_call() {
	fprof record -o "$tmp/profile.fprof" -f 'fx_*' --slowest 2 -- \
		sh -c 'echo nest 100 100 90000; echo leaf 1' >"$fixture_files/command"
	open_terminal 100 'fprof tui'
	await 'kept calls.*slowest .* in fx_foo.*slowest .* in fx_leaf'
	press Enter
	await 'a kept call.*fx_foo.*\{.*fx_bar.*\{.*fx_baz'
	press / '{' Enter Enter
	await $'\n\\+ [^\n]*fx_foo'
	expect_no_match "$screen" fx_baz
	press / b a z Enter
	await 'fx_bar.*fx_baz'
	press d
	await 'details of fx_baz'
	press Tab Tab Tab
	await 'kept calls'
}

has_ended() {
	[[ ! -e /proc/$1/exe ]]
}

a_hangup_ends_the_browser() {
	record_sample_profile
	open_terminal 100 cat
	terminal new-window -c "$tmp" 'echo $$ >pid; exec fprof tui'
	await 'fprof tui'
	terminal kill-window
	wait_until has_ended "$(<"$tmp/pid")"
}

task_names_stay_text() {
	profile graph
	in_task $'\e[2J\e]2;x\a\n' fixture leaf 1
	open_terminal 100 "fprof tui -i $profiler/snapshot"
	await '\\x1b\[2J\\x1b]2;x\\x07\\n'
}

output_fits_the_terminal() {
	local rows

	record_sample_profile
	open_terminal 64 'fprof report; fprof graph; fprof hist fx_baz'
	await 'ended with 0'
	expect_match "$(terminal capture-pane -p -S -)" 'no room for'
	rows=$(terminal capture-pane -p -S - | wc -l)
	expect "$(terminal capture-pane -p -S - -J | wc -l)" -eq "$rows"
}

long_output_goes_through_the_pager() {
	fprof record -o "$tmp/profile.fprof" -m count true
	open_terminal 100 "export PAGER='sed -n 1s/^/paged:/p'; fprof report --top 1; fprof report"
	await $'^# count mode.*Function.*\npaged:# count mode[^\n]*\nended with 0'
}

a_missing_pager_loses_nothing() {
	fprof record -o "$tmp/profile.fprof" -m count true
	open_terminal 100 'PAGER=no-such-pager fprof report --top 60'
	await 'ended with 0'
	expect_match "$(terminal capture-pane -p -S -)" 'no-such-pager, which was not found.*Function'
}

no_color_is_respected() {
	record_sample_profile
	open_terminal 150 'fprof report --top 1; NO_COLOR=1 fprof report --top 1'
	await 'ended with 0'
	expect "$(terminal capture-pane -p -e | grep -c $'\e\\[1mFunction')" -eq 1
	expect_match "$screen" 'Function.*Function'
}

record_shows_progress_and_saves_on_ctrl_c() {
	open_terminal 80 "trap : INT; fprof record -f fx_leaf -d 1000"
	await '00:00:0.* 0%'
	fixture leaf 3
	press C-c
	await 'saved 3 calls to profile.fprof.*ended with 0'
}

file_needs+=(file:tmux)
test_case top_sorts_searches_pauses_and_shows_details
test_case top_restores_the_terminal_on_sigterm
test_case top_prints_rates_without_a_terminal
test_case tui_folds_searches_and_jumps
test_case tui_opens_folds_and_searches_a_kept_call
test_case a_hangup_ends_the_browser
test_case task_names_stay_text
test_case output_fits_the_terminal
test_case long_output_goes_through_the_pager
test_case a_missing_pager_loses_nothing
test_case no_color_is_respected
test_case record_shows_progress_and_saves_on_ctrl_c
run_cases
