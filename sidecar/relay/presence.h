/* This sidecar's row in the database, and the renewal of its lease, kept up by a thread of their own so that
 * a slow call to Kafka does not cost the lease. It also finds out whether the database takes writes.
 * Thread-safe. */
#pragma once

#include "relay/store.h"

typedef struct presence presence;

typedef enum { RELAY_FOLLOWING, RELAY_RECOVERING, RELAY_LEADING, RELAY_FAILING, RELAY_STOPPED } relay_state;

presence *presence_start(sidecar *owner);
void presence_stop(presence *self);
const char *presence_id(const presence *self);

/* The one way in which the relay's state changes. Logs it, unless nothing is new. `why` may be NULL. */
void presence_enter(presence *self, relay_state state, const ac_error *why);

/* Starts to renew a term; with 0, stops. */
void presence_set_term(presence *self, int64_t term_no);
void presence_set_floor(presence *self, int64_t floor);
/* The term's last committed beat, or -1 once it is over. The term is renewed only while this keeps being
 * called. */
int64_t presence_beat(presence *self);
