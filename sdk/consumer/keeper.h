/* The keeper's own state, and its turns within one tenure. */
#pragma once

#include "consumer/source.h"

typedef struct {
    ac_consumer *consumer;
    ac_source *source;
    PGconn *conn;
    ac_tenure *tenure;
    ac_tenure *unreleased; /* One that ended in an error, until the database has been told. */
    ac_consumer_stats reported;
    int64_t turned_ms;
    int64_t report_ms; /* When the next report is due... */
    int64_t load_ms;   /* ...and the next look at the parked events. */
} ac_keeper;

/* Takes a turn of bookkeeping if one is called for, and sets `*wake_ms` to when the next may be. After a
 * failure the tenure must end. */
AC_MUST_USE ac_status ac_keeper_turn(ac_keeper *keeper, int64_t *wake_ms, ac_error *error);
