/* Keeps a job that adds events under its rate, and at most a chunk ahead of the relay. */
#pragma once

#include "operate/session.h"

/* Start with {.per_second = ...}; 0 is no limit. */
typedef struct {
    int64_t per_second;
    int64_t total; /* For the progress report; negative if unknown. */
    int64_t chunk_began_us;
    int64_t unsent;
} pace;

/* How many events the next chunk may have. Call it as the chunk begins. */
int64_t pace_chunk(pace *self);
/* Waits, after a chunk of `added` events and `done` so far. While nothing publishes, a job may get some way
 * ahead. */
AC_MUST_USE ac_status pace_rest(pace *self, session *database, int64_t added, int64_t done, ac_error *error);
