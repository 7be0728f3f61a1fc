/* One term as the leader. All its I/O goes through store.h, sink.h, presence.h and replicas.h, so that a
 * simulation can stand in for the servers. */
#pragma once

#include "relay/presence.h"
#include "relay/replicas.h"
#include "relay/sink.h"

typedef struct {
    /* These outlive the term. */
    sidecar *owner;
    store *database;
    presence *heartbeat;
    replicas *followers;
    caution *care;

    sink *kafka;
    cursor mark;     /* What Kafka has. */
    bool rehearsal;  /* Its first Kafka transaction is to be aborted. */
    bool stopped;    /* The term failed in a way that needs a person. */
    bool progressed; /* It published, or found out what to hold back. */
} leader;

/* Makes sure that this database may publish, fences the last leader and finds where to go on. `seen` is the
 * outbox as it was when the sink was opened. */
AC_MUST_USE ac_status leader_recover(leader *self, const outbox_state *seen, const term *granted,
                                     ac_error *error);

/* Publishes until the term fails, or with AC_OK until the sidecar stops or the producer must be replaced. */
AC_MUST_USE ac_status leader_publish(leader *self, ac_error *error);
