# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash source-path=qemu-tests/lib
#
# Sourced by every test file. A fork costs as much as a thousand builtins under
# emulation, so the library returns results in variables and not on stdout.

set -uo pipefail
export LC_ALL=C

# scripts/vm has its own builds. Elsewhere, the Makefile leaves them here.
if [[ ! ${FPROF_VM:-} ]]; then
	built=$(realpath -m "${BASH_SOURCE[0]%/*}/../built")
	export FPROF_KO=$built/rust_fprof.ko FPROF_FIXTURES=$built PATH=$built:$PATH:/usr/sbin
	: "${FPROF_TOOLCHAIN_ROOT:=}" "${FPROF_PROGRAMS_ROOT:=}"
	: "${FPROF_KERNEL_SRC:=/lib/modules/$(uname -r)/source}"
fi

. "${BASH_SOURCE[0]%/*}/needs.sh"
. "${BASH_SOURCE[0]%/*}/cases.sh"
. "${BASH_SOURCE[0]%/*}/expect.sh"
. "${BASH_SOURCE[0]%/*}/system.sh"
. "${BASH_SOURCE[0]%/*}/fixture.sh"
. "${BASH_SOURCE[0]%/*}/profiler.sh"
. "${BASH_SOURCE[0]%/*}/profile.sh"

# shellcheck disable=SC2034
readonly basic_needs=(root cpus CONFIG_MODULE_UNLOAD CONFIG_DEBUG_FS CONFIG_KRETPROBES CONFIG_PERF_EVENTS)
# A file adds what all of its later cases need.
# shellcheck disable=SC2034
file_needs=(timing)

# Before and after a file, so that it tests this build and leaves nothing loaded.
# A VM has no other build, and is thrown away.
unload_modules() {
	local module

	[[ ! ${FPROF_VM:-} ]] || return 0
	for module in rust_fprof fprof_fixture; do
		[[ ! -d /sys/module/$module ]] || rmmod "$module" || return
	done
}

# Runs before the first case that is not skipped. A file may have its own.
set_up_file() {
	true
}

# Every case starts with both modules loaded, no run, and default settings.
set_up() {
	load_fixture
	load_profiler
	reset_profiler
	defer stop_if_possible
}
