#include "base/thread.h"

#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"

pthread_t ac_thread_start(const char *name, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument) != 0)
        abort();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(thread, name);
    return thread;
}

bool ac_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t deadline_ms) {
    struct timespec until = {deadline_ms / 1000, deadline_ms % 1000 * 1000000};
    return pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &until) == 0;
}

static void raise_flag(ac_bell *bell, bool *flag) {
    pthread_mutex_lock(&bell->mutex);
    *flag = true;
    pthread_cond_broadcast(&bell->changed);
    pthread_mutex_unlock(&bell->mutex);
}

void ac_bell_ring(ac_bell *bell) {
    raise_flag(bell, &bell->rung);
}

void ac_bell_close(ac_bell *bell) {
    raise_flag(bell, &bell->closed);
}

bool ac_bell_is_closed(ac_bell *bell) {
    pthread_mutex_lock(&bell->mutex);
    bool closed = bell->closed;
    pthread_mutex_unlock(&bell->mutex);
    return closed;
}

bool ac_bell_wait(ac_bell *bell, int64_t timeout_ms) {
    int64_t deadline_ms = ac_now_ms() + timeout_ms;
    pthread_mutex_lock(&bell->mutex);
    while (!bell->rung && !bell->closed && ac_cond_wait(&bell->changed, &bell->mutex, deadline_ms))
        continue;
    bell->rung = false;
    bool open = !bell->closed;
    pthread_mutex_unlock(&bell->mutex);
    return open;
}
