/* SPDX-License-Identifier: MIT */
/* Where every core starts: it sets up the C environment, and then takes up its own job. */
#include "muntin_map.h"

#define MSTATUS_FS_INITIAL (1 << 13)

	.section .text.entry, "ax"
	.globl _start
_start:
	.option push
	.option norelax
	la	gp, __global_pointer$
	.option pop
	la	sp, __stack_top
	la	tp, __tls_start
	li	t0, MSTATUS_FS_INITIAL
	csrs	mstatus, t0

	la	t0, __data_start
	la	t1, __data_end
	la	t2, __data_source
	j	2f
1:	ld	t3, (t2)
	sd	t3, (t0)
	addi	t0, t0, 8
	addi	t2, t2, 8
2:	bltu	t0, t1, 1b

	/* The hardware clears a compute core's private data before each job. */
	csrr	t0, mhartid
	li	t1, MUNTIN_MGMT_HART
	beq	t0, t1, management
	tail	compute_main

management:
	la	t0, trap
	csrw	mtvec, t0
	la	t0, __zero_start
	la	t1, __zero_end
1:	sd	zero, (t0)
	addi	t0, t0, 8
	bltu	t0, t1, 1b
	tail	management_main

	/* No trap returns, so nothing is saved. The stack may be what went wrong. */
	.balign 4
trap:
	la	sp, __stack_top
	csrr	a0, mcause
	csrr	a1, mepc
	csrr	a2, mtval
	tail	management_trap
