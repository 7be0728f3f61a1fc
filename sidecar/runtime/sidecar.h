/* A running sidecar: what its parts share. FOLDER/part.c defines `const part FOLDER_part`. */
#pragma once

#include <stdatomic.h>

#include "base/thread.h"
#include "config/config.h"

typedef struct {
    const config *settings;
    ac_database database;
    ac_kafka_options kafka;
    atomic_bool ready;   /* Every part has started, and no stop has begun. */
    atomic_bool online;  /* The database answered the last heartbeat. */
    atomic_bool leading; /* It holds the lease. */
    ac_bell committed;   /* Ring it after committing events, and the relay looks at once. */
    /* Once a stop has begun: by when all parts must have stopped. */
    _Atomic int64_t stop_deadline_ms;
} sidecar;

/* Parts start in this order and stop in reverse. The schema is ready from STAGE_RELAY on. */
typedef enum { STAGE_ADMIN, STAGE_RELAY, STAGE_INBOX, STAGE_RPC, STAGE_COUNT } part_stage;

typedef struct {
    part_stage stage;
    /* Optional: refuses settings that do not fit together, before anything starts. */
    ac_status (*check)(const config *settings, ac_error *error);
    /* Must not wait for Kafka. A failure ends the program. */
    ac_status (*start)(sidecar *self, void **state, ac_error *error);
    /* Finishes the work in hand and frees `state`. */
    void (*stop)(void *state);
} part;

/* Refuses settings that no sidecar could start with. */
AC_MUST_USE ac_status sidecar_check(const config *settings, ac_error *error);

/* Whether it takes writes. This never depends on Kafka. */
bool sidecar_is_ready(const sidecar *self);

/* Runs every part until SIGTERM or SIGINT. `on_ready` may be NULL. Call it from the main thread, after
 * sidecar_hold_signals() if other threads exist. */
AC_MUST_USE ac_status sidecar_run(const config *settings, void (*on_ready)(const config *), ac_error *error);
void sidecar_hold_signals(void);
