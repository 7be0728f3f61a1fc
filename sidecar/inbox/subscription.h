/* One subscription: the engine, its existence check and its handler. */
#pragma once

#include "inbox/hub.h"
#include "inbox/webhook.h"

typedef struct {
    const subscription_settings *settings;
    sidecar *host;
    hub *hub; /* Exactly one of these two is set. */
    webhook *webhook;
    pthread_mutex_t mutex; /* Guards replacing `consumer`. */
    ac_consumer *consumer;
    ac_bell stopping;
    ac_consumer_options options;
    entity entity;
    pthread_t thread;
} subscription;

/* Until when a stopping sidecar waits for the service's answers; 0 while it runs. */
int64_t subscription_drain_deadline_ms(const sidecar *host);

/* Connects to nothing. Release `self` with subscription_close() whatever the outcome. */
AC_MUST_USE ac_status subscription_open(subscription *self, sidecar *host,
                                        const subscription_settings *settings, ac_error *error);
void subscription_start(subscription *self);
/* Begins the drain of a started subscription; subscription_join() waits for its end. */
void subscription_stop(subscription *self);
void subscription_join(subscription *self);
void subscription_close(subscription *self);
