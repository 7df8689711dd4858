// SPDX-License-Identifier: GPL-2.0
/*
 * Functions that do nothing, and that unlike the rest of the module can be
 * hooked. There are many, since a hook's cost depends on where they hash to.
 */

#include <linux/compiler.h>
#include <linux/types.h>
#include <linux/unroll.h>

/* Only Rust calls these, so there is no header with their prototypes. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wmissing-declarations"

#define DEFINE_DECOY(n, set) noinline void rust_fprof_decoy_##set##n(void) { barrier(); }
#define CALL_DECOY(n, set) { rust_fprof_decoy_##set##n(); }

UNROLL(16, DEFINE_DECOY, a)
UNROLL(16, DEFINE_DECOY, b)

/* Returns how long the calls took. */
noinline u64 rust_fprof_call_decoys(u64 (*clock)(const void *), const void *cookie)
{
	u64 start = clock(cookie);

	UNROLL(16, CALL_DECOY, a)
	UNROLL(16, CALL_DECOY, b)
	return clock(cookie) - start;
}
