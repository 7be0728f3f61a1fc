/* The keeper's transactions in PostgreSQL. Each is one round trip, and a failure leaves `conn` abandoned. */
#pragma once

#include "consumer/engine.h"

/* Installs the schema if need be, and finds or makes the subscription. */
AC_MUST_USE ac_status ac_store_register(PGconn *conn, const ac_consumer *consumer, int *subscription,
                                        ac_error *error);
/* Takes the partitions of the tenure's tracks, and fills in its epoch and their positions. */
AC_MUST_USE ac_status ac_store_acquire(PGconn *conn, const ac_consumer *consumer, ac_tenure *tenure,
                                       const char *cluster, int64_t *created_ms, ac_error *error);
/* Gives them up, if they are still the tenure's, so that the next owner suspects no crash. */
AC_MUST_USE ac_status ac_store_release(PGconn *conn, const ac_tenure *tenure, ac_error *error);

/* One turn of bookkeeping. */
typedef struct {
    ac_changes changes;
    const int64_t *next_offsets;     /* For each track. */
    ac_items incoming;               /* Fresh from Kafka. Those that cannot run now are given their fate. */
    ac_room load;                    /* How much may come back from the parked events. */
    const ac_consumer_stats *report; /* If set, counts to add, and the trouble to show. */

    ac_items loaded;
    int64_t due_in_ms; /* After a load: when the next parked event is due, or INT32_MAX. */
    bool paused;
} ac_turn;

AC_MUST_USE ac_status ac_store_turn(PGconn *conn, const ac_consumer *consumer, ac_tenure *tenure,
                                    ac_turn *turn, ac_error *error);
