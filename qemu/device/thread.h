/* SPDX-License-Identifier: MIT */
/* Starts the model's threads, so that they take nothing on from the hosting program. */
#ifndef M1_THREAD_H
#define M1_THREAD_H

#include <pthread.h>

/* The thread blocks signals, and has the default floating-point modes. Returns a negative errno. */
int m1_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

#endif
