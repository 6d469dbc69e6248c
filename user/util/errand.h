/* SPDX-License-Identifier: MIT */
/* One job, run again and again on a thread of its own while its owner does something else. */
#ifndef XCAP_UTIL_ERRAND_H
#define XCAP_UTIL_ERRAND_H

#include <pthread.h>
#include <semaphore.h>

#include "util/base.h"

/* Set `run`, and zero the rest. */
struct xcap_errand {
	void (*run)(struct xcap_errand *errand);

	pthread_t thread;
	sem_t sent, returned;
	bool has_thread, away, dismissed;
};

/* It must be back from the last run. If no thread can be had, it runs here and now. */
void xcap_errand_send(struct xcap_errand *errand);
/* Returns at once if it is not away. */
void xcap_errand_await(struct xcap_errand *errand);
void xcap_errand_free(struct xcap_errand *errand);

#endif
