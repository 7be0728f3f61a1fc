#include "admin/desk.h"

#include <stdlib.h>

enum { MAX_QUEUED = 128, IDLE_CONNECTION_MS = 120000 };

struct desk {
    session database;
    desk_clerk *clerk;
    void *context;
    pthread_t thread;
    ac_bell arrivals;
    pthread_mutex_t mutex;
    exchange *queue;
    size_t queued;
    bool stopped;
};

static void *work(void *argument) {
    desk *self = argument;
    for (bool open = true; open;) {
        open = ac_bell_wait(&self->arrivals, IDLE_CONNECTION_MS);
        pthread_mutex_lock(&self->mutex);
        exchange *queue = self->queue;
        self->queue = NULL;
        self->queued = 0;
        self->stopped = !open;
        pthread_mutex_unlock(&self->mutex);
        if (queue)
            self->clerk(&self->database, queue, self->context);
        if (!queue || !open)
            session_close(&self->database);
    }
    return NULL;
}

desk *desk_open(const config *settings, const char *purpose, int64_t timeout_ms, desk_clerk *clerk,
                void *context) {
    desk *self = ac_alloc(1, sizeof *self);
    *self = (desk){
        .clerk = clerk, .context = context, .arrivals = AC_BELL_INIT, .mutex = PTHREAD_MUTEX_INITIALIZER};
    session_init(&self->database, settings, purpose, timeout_ms);
    self->thread = ac_thread_start("desk", work, self);
    return self;
}

void desk_submit(desk *self, exchange *request) {
    pthread_mutex_lock(&self->mutex);
    bool admitted = !self->stopped && self->queued < MAX_QUEUED;
    if (admitted) {
        exchange **end = &self->queue;
        while (*end)
            end = &(*end)->next;
        *end = request;
        if (self->queued++ == 0)
            ac_bell_ring(&self->arrivals);
    }
    pthread_mutex_unlock(&self->mutex);
    if (!admitted)
        exchange_fail(request, HTTP_SERVUNAVAIL, &(ac_error){.message = "too many requests are waiting"});
}

void desk_stop(desk *self) {
    session_interrupt(&self->database);
    ac_bell_close(&self->arrivals);
    pthread_join(self->thread, NULL);
}

void desk_free(desk *self) {
    free(self);
}
