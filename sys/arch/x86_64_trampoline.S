/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a function calls in place of ftrace's trampoline, while counting or
 * following paths is all that hooks it. %rax, %r10, %r11 and the flags are free
 * at a function's entry, so the common cases save little or nothing.
 */

#include <linux/linkage.h>
#include <linux/objtool.h>
#include <asm/ftrace.h>
#include <asm/nospec-branch.h>
#include <asm/percpu.h>

#include "../../profile/trampoline.S"

/* As in run/state/trampoline.rs */
#define TRAIL		rust_fprof_pointers + 3 * 8
#define COUNTERS	rust_fprof_pointers + 4 * 8

.macro PREEMPT_COUNT op
#ifdef CONFIG_HAS_SEPARATE_PREEMPT_RESCHED_BITS
	\op\()q	PER_CPU_VAR(__preempt_count)
#else
	\op\()l	PER_CPU_VAR(__preempt_count)
#endif
.endm

/*
 * Calls \func with the address of the hook, that of the function's return
 * address, and %eax. Keeps the function's arguments.
 */
.macro CALL_SAVING_ARGUMENTS func
	movq	(%rsp), %r11
	leaq	8(%rsp), %r10
#ifdef CONFIG_FRAME_POINTER
	/* The function has no frame yet. Make one for it, and one for us. */
	pushq	8(%rsp)
	pushq	%rbp
	movq	%rsp, %rbp
	pushq	%r11
	pushq	%rbp
	movq	%rsp, %rbp
#endif
	.irp reg, rcx, rdx, rsi, rdi, r8, r9
	pushq	%\reg
	.endr
	leaq	-MCOUNT_INSN_SIZE(%r11), %rdi
	movq	%r10, %rsi
	movl	%eax, %edx
	call	\func
	.irp reg, r9, r8, rdi, rsi, rdx, rcx
	popq	%\reg
	.endr
#ifdef CONFIG_FRAME_POINTER
	movq	16(%rsp), %rbp
	addq	$32, %rsp
#endif
.endm

	.text

SYM_FUNC_START(rust_fprof_count_trampoline)
	/* ftrace patches in a direct call, and one without a call thunk. */
	ANNOTATE_NOENDBR
	CALL_DEPTH_ACCOUNT

	PREEMPT_COUNT inc
	movq	PER_CPU_VAR(COUNTERS), %r11
	COUNT_AT_HOME (%rsp), .Lmiss
	PREEMPT_COUNT dec
	jz	.Lreschedule
	RET

.Lmiss:
	/* The hook ends with the test for a reschedule. */
	PREEMPT_COUNT dec
	CALL_SAVING_ARGUMENTS rust_fprof_count_miss
	RET

.Lreschedule:
	CALL_SAVING_ARGUMENTS rust_fprof_preemption_point
	RET
SYM_FUNC_END(rust_fprof_count_trampoline)
STACK_FRAME_NON_STANDARD_FP(rust_fprof_count_trampoline)

.macro RESTORE
	popq	%rdx
	popq	%rcx
	PREEMPT_COUNT dec
.endm

.macro RESTORE_AND_RETURN
	RESTORE
	jz	.Lpath_reschedule
	RET
.endm

SYM_FUNC_START(rust_fprof_path_trampoline)
	ANNOTATE_NOENDBR
	CALL_DEPTH_ACCOUNT

	PREEMPT_COUNT inc
	pushq	%rcx
	pushq	%rdx
	movq	PER_CPU_VAR(TRAIL), %r11
	/* POSITION_BIAS in x86_64_stack.rs is the distance from %rsp to the return address. */
	FOLLOW_AT_HOME %rsp, 16(%rsp), 24(%rsp), .Lpath_miss, RESTORE_AND_RETURN

.Lpath_miss:
	RESTORE
	FINGERPRINT
	CALL_SAVING_ARGUMENTS rust_fprof_path_miss
	RET

.Lpath_reschedule:
	CALL_SAVING_ARGUMENTS rust_fprof_preemption_point
	RET
SYM_FUNC_END(rust_fprof_path_trampoline)
STACK_FRAME_NON_STANDARD_FP(rust_fprof_path_trampoline)
