// SPDX-License-Identifier: MIT
/* A new thread inherits its maker's state, so the maker adopts the wanted state for a moment. */
#include <fenv.h>
#include <signal.h>

#include "thread.h"

#define STACK_SIZE (4U << 20) /* the matrix product keeps its converted operands there */

int m1_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t blocked, signals;
	fenv_t modes;
	int error;

	/* Those that a bad access raises must still reach the host's handlers. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &blocked, &signals);
	fegetenv(&modes);
	fesetenv(FE_DFL_ENV);

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	error = pthread_create(thread, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	if (!error)
		pthread_setname_np(*thread, name);

	fesetenv(&modes);
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
	return -error;
}
