#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# fprof record --every: a profile per interval, with no gap and no call counted twice.

# shellcheck source=qemu-tests/lib/prelude.sh
. "${0%/*}/lib/prelude.sh"

# has_files COUNT GLOB: sets "files" to the matches in the spool.
has_files() {
	mapfile -t files < <(compgen -G "$tmp/spool/$2" | sort)
	((${#files[@]} >= $1))
}

# [seconds=N] start_recorder OPTION...: sets "recorder" once its run has started.
start_recorder() {
	fprof record --every "${seconds:-0.2}" -o "$tmp/spool" -f 'fx_*' "$@" 2>"$tmp/notes" &
	recorder=$!
	wait_until grep -q 'a profile every' "$tmp/notes"
}

stop_recorder() {
	kill -TERM "$recorder"
	wait_for "$recorder"
	expect_status state=stopped owner=none
}

# expect_sum FUNCTION HITS
expect_sum() {
	fprof merge -o "$tmp/sum" "$tmp/spool"
	read_report_of "$tmp/sum"
	expect "${report[$1.hits]}" -eq "$2"
}

intervals_add_up_to_the_calls_made() {
	local caller

	start_recorder -m "$1"
	until [[ -e $tmp/enough ]]; do fixture shared 500; done &
	caller=$!
	wait_until has_files 5 '*.fprof'
	: >"$tmp/enough"
	wait_for "$caller"
	stop_recorder

	read_fixture
	expect_sum fx_shared "${reading[shared_calls]}"
	read_report_of "${files[3]}"
	expect "${report[fx_shared.hits]:-0}" -lt "${reading[shared_calls]}"
}

keep_deletes_only_its_own_oldest_files() {
	local old=$tmp/spool/fprof-$HOSTNAME-20200101T000000.000Z.fprof
	local foreign=$tmp/spool/fprof-another-$HOSTNAME-20200101T000000.000Z.fprof

	mkdir "$tmp/spool"
	touch "$old" "$foreign" "$tmp/spool/baseline.fprof"
	start_recorder -m count --keep 2
	wait_until test ! -e "$old"
	stop_recorder

	has_files 0 "fprof-$HOSTNAME-*"
	expect "${#files[@]}" -eq 2
	expect -e "$foreign" -a -e "$tmp/spool/baseline.fprof"
}

pprof_has_the_samples_and_the_labels() {
	local string

	start_recorder -m sample --format pprof --label rack=b7
	fixture spin 300000
	stop_recorder

	has_files 1 '*.pb.gz'
	"$FPROF_TOOLCHAIN_ROOT/usr/bin/busybox" zcat "${files[@]}" >"$tmp/pprof"
	for string in fx_spin "$HOSTNAME" "$(uname -r)" rack b7; do
		grep -qaF "$string" "$tmp/pprof" || fail "no $string in the profiles"
	done
}

# Takes each profile into $tmp/stored, and quotes the login while $tmp/up is missing.
start_store() {
	python3 - "$tmp" <<-'END' >"$tmp/port" 2>/dev/null &
		import gzip, http.server, os, sys

		class Ingest(http.server.BaseHTTPRequestHandler):
		    def do_POST(self):
		        profile = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
		        login = self.headers["Authorization"]
		        is_up = os.path.exists(f"{sys.argv[1]}/up")
		        if is_up:
		            with open(f"{sys.argv[1]}/stored", "a") as stored:
		                print(self.path, login, b"fx_leaf" in profile, file=stored)
		        self.send_response(200 if is_up else 503)
		        self.end_headers()
		        self.wfile.write(login.encode())

		server = http.server.HTTPServer(("127.0.0.1", 0), Ingest)
		print(server.server_port, flush=True)
		server.serve_forever()
	END
	wait_until test -s "$tmp/port"
}

push_waits_for_the_store_and_hides_the_password() {
	local token=YW5uOmh1bnRlcjI= options=(-m count --label service_name=web)

	start_store
	NO_PROXY=127.0.0.1 start_recorder "${options[@]}" --keep 1 \
		--push "http://ann:hunter2@127.0.0.1:$(<"$tmp/port")"
	fixture leaf 5
	wait_until has_files 4 '*.pb.gz'
	stop_recorder
	grep -q 'cannot push.*503' "$tmp/notes"
	expect_failure grep -e hunter2 -e "$token" "$tmp/notes"

	: >"$tmp/up"
	NO_PROXY=127.0.0.1 FPROF_PUSH_AUTH=ann:hunter2 start_recorder "${options[@]}" \
		--push "http://127.0.0.1:$(<"$tmp/port")"
	stop_recorder
	expect_failure has_files 1 '*.pb.gz'
	has_files 5 'sent/*.pb.gz'
	expect "$(grep -c "^/ingest?.*name=web Basic $token " "$tmp/stored")" -eq "${#files[@]}"
	grep -q True "$tmp/stored"
}

an_interval_that_cannot_be_written_joins_the_next() {
	start_recorder -m time
	mv "$tmp/spool" "$tmp/away"
	fixture leaf 5
	wait_until grep -q 'next profile will include' "$tmp/notes"
	mv "$tmp/away" "$tmp/spool"
	fixture leaf 10
	stop_recorder
	expect_sum fx_leaf 15
}

# A device covers one of the module's files, so that writing or reading it fails.
a_failed_rotation_loses_no_call() {
	local -A stand_in=([rotate]=/dev/full [snapshot]=/dev/null)

	start_recorder -m time
	fixture leaf 1
	mount --bind "${stand_in[$1]}" "$profiler/$1"
	defer uncover "$profiler/$1"
	fixture leaf 20
	wait_until has_failed 2
	fixture leaf 300
	uncover "$profiler/$1"
	has_files 0 '*.fprof'
	wait_until has_files $((${#files[@]} + 2)) '*.fprof'
	fixture leaf 4000
	stop_recorder
	expect_sum fx_leaf 4321
}

uncover() {
	[[ ! -c $1 ]] || umount --lazy "$1"
}

has_failed() {
	(($(grep -c 'next profile will include' "$tmp/notes") >= $1))
}

an_unread_interval_is_saved_at_the_end() {
	seconds=2 start_recorder -m time
	fixture leaf 1
	mount --bind /dev/null "$profiler/snapshot"
	defer uncover "$profiler/snapshot"
	fixture leaf 20
	wait_until has_failed 1
	uncover "$profiler/snapshot"
	fixture leaf 300
	stop_recorder
	expect_sum fx_leaf 321
}

a_disk_with_room_for_just_the_kept_files_goes_on() {
	mkdir "$tmp/spool"
	mount -t tmpfs -o nr_blocks=2 none "$tmp/spool"
	defer umount --lazy "$tmp/spool"
	start_recorder -m count --keep 2
	wait_until has_files 2 '*.fprof'
	wait_until test ! -e "${files[1]}"
	stop_recorder
	has_files 0 '*.fprof'
	expect "${#files[@]}" -eq 2
	expect_failure has_failed 1
}

a_command_ends_the_recording_with_its_status() {
	local result=0

	fprof record --every 0.2 -o "$tmp/spool" -m count -f 'fx_*' \
		-- sh -c 'echo leaf 3; sleep 0.5; echo leaf 40; exit 9' \
		>"$fixture_files/command" || result=$?
	expect "$result" -eq 9
	expect_sum fx_leaf 43
}

test_case intervals_add_up_to_the_calls_made "${hooked_modes[@]}"
test_case keep_deletes_only_its_own_oldest_files
test_case --needs file:busybox pprof_has_the_samples_and_the_labels
test_case --needs CONFIG_INET --needs file:python3 push_waits_for_the_store_and_hides_the_password
test_case an_interval_that_cannot_be_written_joins_the_next
test_case a_failed_rotation_loses_no_call rotate snapshot
test_case an_unread_interval_is_saved_at_the_end
test_case a_disk_with_room_for_just_the_kept_files_goes_on
test_case a_command_ends_the_recording_with_its_status
run_cases
