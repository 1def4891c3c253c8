// SPDX-License-Identifier: GPL-2.0-only
/* Instantiates the tracepoints. */
#ifndef __CHECKER__
#define CREATE_TRACE_POINTS
#include "muntin_trace.h"
#endif
