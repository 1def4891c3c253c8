/* SPDX-License-Identifier: MIT */
/*
 * Between the driver and the firmware: the image, boot, the rings and the log.
 *
 * To boot, the host clears MUNTIN_CONTROL_RUN, copies the image to the firmware
 * BAR, sets MUNTIN_REG_MGMT_CONTEXT, points MUNTIN_REG_BOOT_ARG at a struct
 * muntin_boot in that context, and sets RUN. The firmware answers in
 * MUNTIN_REG_FW_STATUS and raises MUNTIN_IRQ_EVENT.
 *
 * Ring and log indices run freely and are reduced modulo the size on use.
 */
#ifndef MUNTIN_FW_H
#define MUNTIN_FW_H

#include "muntin_job.h"
#include "muntin_regs.h"

#define MUNTIN_FW_NAME "muntin/m1.bin"
#define MUNTIN_FW_MAGIC 0x57464e49544e554dULL /* "MUNTINFW" */

/* The major number must match. A minor number only adds. */
#define MUNTIN_FW_MAJOR 1
#define MUNTIN_FW_MINOR 0

/* The first bytes of the image. The entry point follows. */
struct muntin_fw_header {
	__u64 magic;
	__u16 major;
	__u16 minor;
	__u32 size; /* of the whole image */
	__u32 cmd_version; /* the newest MUNTIN_CMD_VERSION that it runs */
	__u32 pad;
	char version[40]; /* for people; ends with a zero */
};

enum muntin_fw_status {
	MUNTIN_FW_BOOTING = 0,
	MUNTIN_FW_READY = 1,
	MUNTIN_FW_DEAD = 2, /* the log says why */
};

#define MUNTIN_NR_QUEUES MUNTIN_NR_DOORBELLS

struct muntin_boot {
	__u64 rings; /* queue n's struct muntin_ring is n pages on; mapped before its first doorbell */
	__u64 log; /* a struct muntin_log */
};

#define MUNTIN_LOG_SIZE 8192

struct muntin_log {
	__u32 head; /* firmware: bytes ever written; old text is overwritten */
	__u32 pad;
	char text[MUNTIN_LOG_SIZE]; /* lines that end with a newline */
};

struct muntin_submission {
	struct muntin_job job;
	__u64 context;
	__u64 cookie; /* not zero; comes back in the completion */
	__u64 pad;
};

struct muntin_completion {
	__u64 cookie;
	struct muntin_job_result result;
	__u64 pad;
};

#define MUNTIN_RING_ENTRIES 16

/*
 * One queue, in one page. Jobs complete in order, so submission i is answered
 * by completion i, and the host reuses a slot only after reading that answer.
 * The firmware keeps neither index, so the host may change an idle ring's owner.
 */
struct muntin_ring {
	__u32 submitted; /* host: advanced after the entry is written, and before the doorbell */
	__u32 priority; /* host: enum muntin_priority */
	__u32 cancel; /* host: while not zero, jobs complete as CANCELED without starting */
	__u32 pad0[13];
	__u32 completed; /* firmware: advanced after the entry is written, and before the interrupt */
	__u32 pad1[15];
	struct muntin_submission submissions[MUNTIN_RING_ENTRIES];
	struct muntin_completion completions[MUNTIN_RING_ENTRIES];
};

#endif
