/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every difference between the kernels that the driver builds on. Kbuild compiles
 * this file once for each MUNTIN_HAVE_ name, with MUNTIN_PROBE hiding the old forms.
 */
#ifndef MUNTIN_COMPAT_H
#define MUNTIN_COMPAT_H

#include <drm/drm_file.h>
#include <drm/gpu_scheduler.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#ifndef kzalloc_obj
#define kzalloc_obj(object, gfp) kzalloc(sizeof(object), gfp)
#endif
#ifndef kvzalloc_obj
#define kvzalloc_obj(object, gfp) kvzalloc(sizeof(object), gfp)
#endif

/* A scheduler with one run queue and no timeout. */
#if defined(MUNTIN_HAVE_SCHED_INIT_ARGS)
static inline int muntin_compat_sched_init(struct drm_gpu_scheduler *sched,
					   const struct drm_sched_backend_ops *ops,
					   struct workqueue_struct *wq, u32 credits,
					   struct device *dev)
{
	const struct drm_sched_init_args args = {
		.ops = ops,
		.submit_wq = wq,
		.num_rqs = 1,
		.credit_limit = credits,
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = KBUILD_MODNAME,
		.dev = dev,
	};

	return drm_sched_init(sched, &args);
}
#elif !defined(MUNTIN_PROBE)
static inline int muntin_compat_sched_init(struct drm_gpu_scheduler *sched,
					   const struct drm_sched_backend_ops *ops,
					   struct workqueue_struct *wq, u32 credits,
					   struct device *dev)
{
	return drm_sched_init(sched, ops, wq, 1, credits, 0, MAX_SCHEDULE_TIMEOUT, NULL, NULL,
			      KBUILD_MODNAME, dev);
}
#endif

/* A job that takes one credit. */
#if defined(MUNTIN_HAVE_SCHED_CLIENT_ID)
static inline int muntin_compat_job_init(struct drm_sched_job *job, struct drm_sched_entity *entity,
					 struct drm_file *file)
{
	return drm_sched_job_init(job, entity, 1, NULL, file->client_id);
}
#elif !defined(MUNTIN_PROBE)
static inline int muntin_compat_job_init(struct drm_sched_job *job, struct drm_sched_entity *entity,
					 struct drm_file *file)
{
	return drm_sched_job_init(job, entity, 1, NULL);
}
#endif

#if defined(MUNTIN_HAVE_WQ_PERCPU)
enum {
	MUNTIN_COMPAT_WQ_PERCPU = WQ_PERCPU
};
#else
enum {
	MUNTIN_COMPAT_WQ_PERCPU = 0
};
#endif

#endif
