// SPDX-License-Identifier: GPL-2.0
/*
 * Functions that do nothing, and that unlike the rest of the module can be
 * hooked. There are many, since a hook's cost depends on where they hash to.
 */

#include <linux/compiler.h>
#include <linux/types.h>

/* Only Rust calls these, so there is no header with their prototypes. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wmissing-declarations"

#define FOUR(each, n) each(n##0) each(n##1) each(n##2) each(n##3)
#define SIXTEEN(each, n) FOUR(each, n##0) FOUR(each, n##1) FOUR(each, n##2) FOUR(each, n##3)
#define ALL(each) SIXTEEN(each, 0) SIXTEEN(each, 1)

#define DEFINE_DECOY(n) noinline void rust_fprof_decoy_##n(void) { barrier(); }
#define CALL_DECOY(n) rust_fprof_decoy_##n(); barrier();

ALL(DEFINE_DECOY)

/* Returns how long the calls took. */
noinline u64 rust_fprof_call_decoys(u64 (*clock)(const void *), const void *cookie)
{
	u64 start = clock(cookie);

	ALL(CALL_DECOY)
	return clock(cookie) - start;
}
