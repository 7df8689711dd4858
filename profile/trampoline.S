/* SPDX-License-Identifier: GPL-2.0 OR MIT */

/*
 * Counts a call whose record is in its home slot, as Table::find() and
 * Counter::hit() would. Goes to \miss otherwise. trampoline.rs has the constants.
 *
 * %r11 points to a Counters, and \site is where the function's Site is in
 * memory. Only %r10, %r11 and the flags change.
 */
.macro COUNT_AT_HOME site, miss
	imull	$FPROF_HASH, \site, %r10d
	imulq	FPROF_COUNTERS_BYTES(%r11), %r10
	shrq	$32, %r10
	andq	$FPROF_COUNTER_MASK, %r10
	addq	FPROF_COUNTERS_FIRST(%r11), %r10
	movl	\site, %r11d
	cmpq	%r11, (%r10)
	jne	\miss
	incq	FPROF_COUNTER_HITS(%r10)
.endm

/*
 * Hashes the registers that a function keeps for its caller, into %eax. With
 * small factors, two counters of one loop could cancel.
 */
.macro FINGERPRINT
	movl	%ebx, %eax
	.irp reg, ebp, r12d, r13d, r14d, r15d
	imull	$FPROF_HASH, %eax, %eax
	addl	%\reg, %eax
	.endr
.endm

/*
 * Counts a call along an edge whose node is in its home slot, as
 * Trail::follow_known() would, and goes on with \finish. Goes to \miss otherwise.
 *
 * %r11 points to a Trail. \position is a register, and \site and \return are in
 * memory. Only %rax, %rcx, %rdx, %r10 and the flags change.
 */
.macro FOLLOW_AT_HOME position, site, return, miss, finish
	movq	FPROF_TRAIL_TOP(%r11), %r10
	cmpq	\position, FPROF_STEP_POSITION(%r11,%r10)
	ja	.Lhave_parent\@
	je	.Lsame_position\@
.Lpop_deeper\@:
	subq	$FPROF_STEP_SIZE, %r10
	cmpq	\position, FPROF_STEP_POSITION(%r11,%r10)
	jb	.Lpop_deeper\@
	ja	.Lhave_parent\@
.Lsame_position\@:
	movl	\return, %eax
	cmpl	%eax, FPROF_STEP_CALLER(%r11,%r10)
	je	.Lsame_return\@
.Lpop_sibling\@:
	subq	$FPROF_STEP_SIZE, %r10
	cmpq	\position, FPROF_STEP_POSITION(%r11,%r10)
	je	.Lpop_sibling\@

.Lhave_parent\@:
	movl	\site, %ecx
	orq	FPROF_STEP_NODE(%r11,%r10), %rcx
	movabsq	$FPROF_NODE_HASH, %rax
	imulq	%rcx, %rax
	mulq	FPROF_TRAIL_NODE_COUNT(%r11)
	imulq	$FPROF_NODE_SIZE, %rdx, %rax
	addq	FPROF_TRAIL_NODES(%r11), %rax
	cmpq	%rcx, (%rax)
	jne	\miss
	addq	$FPROF_STEP_SIZE, %r10
	cmpq	$FPROF_TRAIL_LAST, %r10
	ja	\miss
	movq	%rcx, FPROF_STEP_SITE(%r11,%r10)
	movq	FPROF_PARENT_POSITION(%r11,%r10), %rcx
	subq	\position, %rcx
	xorl	FPROF_NODE_HINT(%rax), %ecx
	jnz	.Lindirect\@
	incq	FPROF_NODE_CALLS(%rax)

.Lpush\@:
	movq	\position, FPROF_STEP_POSITION(%r11,%r10)
	movl	%edx, FPROF_STEP_NODE + 4(%r11,%r10)
	movl	\return, %ecx
	movl	%ecx, FPROF_STEP_CALLER(%r11,%r10)
	movq	%r10, FPROF_TRAIL_TOP(%r11)
	\finish

.Lindirect\@:
	cmpl	$FPROF_HINT_INDIRECT, %ecx
	jne	\miss
	incq	FPROF_NODE_CALLS(%rax)
	FINGERPRINT
	movl	%eax, FPROF_STEP_CALLER + 4(%r11,%r10)
	jmp	.Lpush\@

.Lsame_return\@:
	/* A function that is already at this position is called again. Another is jumped to. */
	movl	\site, %eax
	movq	%r10, %rcx
.Lcompare\@:
	cmpl	%eax, FPROF_STEP_SITE(%r11,%rcx)
	je	.Lpop_sibling\@
	subq	$FPROF_STEP_SIZE, %rcx
	cmpq	\position, FPROF_STEP_POSITION(%r11,%rcx)
	je	.Lcompare\@
	jmp	.Lhave_parent\@
.endm
