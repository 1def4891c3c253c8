/* SPDX-License-Identifier: GPL-2.0-only */
/* Tracepoints. A job is named by its accel minor, drm-client-id, queue and number. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM muntin

#if !defined(MUNTIN_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define MUNTIN_TRACE_H

#include <drm/drm_file.h>
#include <linux/tracepoint.h>

#include "muntin_device.h"
#include "muntin_queue.h"
#include "muntin_sched.h"

/* clang-format off */
DECLARE_EVENT_CLASS(muntin_job,
		    TP_PROTO(const struct muntin_sched_job *job),
		    TP_ARGS(job),
		    TP_STRUCT__entry(__field(u32, accel)
				     __field(u32, queue)
				     __field(u64, client)
				     __field(u64, number)),
		    TP_fast_assign(__entry->accel = job->queue->mdev->drm.accel->index;
				   __entry->queue = job->queue->owner.queue;
				   __entry->client = job->queue->client_id;
				   __entry->number = job->number;),
		    TP_printk("accel=%u client=%llu queue=%u number=%llu",
			      __entry->accel, __entry->client, __entry->queue, __entry->number)
);

/* The ioctl has accepted the job. */
DEFINE_EVENT(muntin_job, muntin_job_submit,
	     TP_PROTO(const struct muntin_sched_job *job),
	     TP_ARGS(job)
);

/* The firmware can see the job. A reset may repeat this. */
DEFINE_EVENT(muntin_job, muntin_job_publish,
	     TP_PROTO(const struct muntin_sched_job *job),
	     TP_ARGS(job)
);

TRACE_EVENT(muntin_job_done,
	    TP_PROTO(const struct muntin_sched_job *job, const struct muntin_job_result *result),
	    TP_ARGS(job, result),
	    TP_STRUCT__entry(__field(u32, accel)
			     __field(u32, queue)
			     __field(u64, client)
			     __field(u64, number)
			     __field(u64, cycles)
			     __field(u32, status)),
	    TP_fast_assign(__entry->accel = job->queue->mdev->drm.accel->index;
			   __entry->queue = job->queue->owner.queue;
			   __entry->client = job->queue->client_id;
			   __entry->number = job->number;
			   __entry->cycles = result->cycles;
			   __entry->status = result->status;),
	    TP_printk("accel=%u client=%llu queue=%u number=%llu status=%u cycles=%llu",
		      __entry->accel, __entry->client, __entry->queue, __entry->number,
		      __entry->status, __entry->cycles)
);

TRACE_EVENT(muntin_reset,
	    TP_PROTO(const struct muntin_device *mdev, u32 reason),
	    TP_ARGS(mdev, reason),
	    TP_STRUCT__entry(__field(u32, accel)
			     __field(u32, reason)),
	    TP_fast_assign(__entry->accel = mdev->drm.accel->index;
			   __entry->reason = reason;),
	    TP_printk("accel=%u reason=%u", __entry->accel, __entry->reason)
);

/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE muntin_trace
#include <trace/define_trace.h>
