/* SPDX-License-Identifier: MIT */
/* cmocka tests that each get a fresh M1 with the race check on. */
#ifndef TEST_FIXTURE_H
#define TEST_FIXTURE_H

#include <unistd.h>

#include "check.h"
#include "rig.h"

static inline int set_up_rig(void **state)
{
	*state = rig_create((struct muntin_device_config){ .check_races = true });
	return 0;
}

static inline int tear_down_rig(void **state)
{
	rig_destroy(*state);
	return 0;
}

#define rig_test(function) cmocka_unit_test_setup_teardown(function, set_up_rig, tear_down_rig)

/* Replaces a test's rig by one with another configuration. */
#define RECONFIGURE(state, ...) \
	(rig_destroy(*(state)), *(state) = rig_create((struct muntin_device_config){ __VA_ARGS__ }))

/* Waits for what the device does in its own time, and fails after a minute. */
#define EVENTUALLY(condition)                        \
	for (int tries = 0; !(condition); tries++) { \
		assert_in_range(tries, 0, 600000);   \
		usleep(100);                         \
	}

/* Runs a job that must succeed, and returns its cycles. */
static inline uint64_t run_clean(struct rig *rig)
{
	struct muntin_job_result result = rig_run(rig);

	assert_int_equal(result.status, MUNTIN_STATUS_OK);
	return result.cycles;
}

/* What emit_report() sent. */
static inline uint64_t reported(const struct rig *rig, size_t slot)
{
	return ((const uint64_t *)rig->data)[slot];
}

#endif
