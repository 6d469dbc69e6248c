// SPDX-License-Identifier: MIT
#include <errno.h>

#include "util/errand.h"

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) && errno == EINTR)
		;
}

static void *serve(void *argument)
{
	struct xcap_errand *errand = argument;

	for (await(&errand->sent); !errand->dismissed; await(&errand->sent)) {
		errand->run(errand);
		sem_post(&errand->returned);
	}
	return NULL;
}

void xcap_errand_send(struct xcap_errand *errand)
{
	if (!errand->has_thread) {
		sem_init(&errand->sent, 0, 0);
		sem_init(&errand->returned, 0, 0);
		errand->has_thread = !pthread_create(&errand->thread, NULL, serve, errand);
	}
	errand->away = errand->has_thread;
	if (errand->away)
		sem_post(&errand->sent);
	else
		errand->run(errand);
}

void xcap_errand_await(struct xcap_errand *errand)
{
	if (errand->away)
		await(&errand->returned);
	errand->away = false;
}

void xcap_errand_free(struct xcap_errand *errand)
{
	if (!errand->has_thread)
		return;
	xcap_errand_await(errand);
	errand->dismissed = true;
	sem_post(&errand->sent);
	pthread_join(errand->thread, NULL);
	sem_destroy(&errand->sent);
	sem_destroy(&errand->returned);
}
