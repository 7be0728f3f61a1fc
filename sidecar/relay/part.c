/* Starts and stops the relay's threads. */
#include <stdlib.h>

#include "kafka/client.h"
#include "relay/election.h"
#include "relay/janitor.h"

typedef struct {
    sidecar *owner;
    presence *heartbeat;
    janitor *cleaner;
    pthread_t thread;
} relay;

static ac_status check(const config *settings, ac_error *error) {
    ac_kafka_options options = config_kafka(settings);
    return ac_kafka_check_options(&options, error);
}

static void *run(void *argument) {
    relay *self = argument;
    election_run(self->owner, self->heartbeat);
    return NULL;
}

static ac_status start(sidecar *owner, void **state, ac_error *) {
    relay *self = ac_alloc(1, sizeof *self);
    *self = (relay){.owner = owner, .heartbeat = presence_start(owner), .cleaner = janitor_start(owner)};
    self->thread = ac_thread_start("relay", run, self);
    *state = self;
    return AC_OK;
}

static void stop(void *state) {
    relay *self = state;
    ac_bell_close(&self->owner->committed);
    pthread_join(self->thread, NULL);
    janitor_stop(self->cleaner);
    presence_stop(self->heartbeat);
    free(self);
}

const part relay_part = {.stage = STAGE_RELAY, .check = check, .start = start, .stop = stop};
