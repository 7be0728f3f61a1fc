/* Threads, and ways to wait for one another with a deadline. */
#pragma once

#include <pthread.h>
#include <stdint.h>

/* Starts a thread that receives no signals. `name` has at most 15 characters. Aborts if it cannot. */
pthread_t ac_thread_start(const char *name, void *(*run)(void *), void *argument);
/* Waits with `mutex` held. False once the deadline has passed. */
bool ac_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_ms);

/* What a background loop sleeps on: others ring it to end one wait, or close it to end them all. */
typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool rung;
    bool closed;
} ac_bell;

#define AC_BELL_INIT ((ac_bell){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false, false})

void ac_bell_ring(ac_bell *bell);
void ac_bell_close(ac_bell *bell);
bool ac_bell_is_closed(ac_bell *bell);
/* Sleeps until the bell is rung (also since the last wait), closed or `timeout_ms` passes. False if closed.
 */
bool ac_bell_wait(ac_bell *bell, int64_t timeout_ms);
