/* The engine's side of Kafka: the group says which partitions are its own, and the database says where in
 * them to read. Records have a queue of their own, so leaving them there never looks like a dead member. The
 * keeper's. */
#pragma once

#include "consumer/engine.h"

typedef struct ac_source ac_source;

/* It rings the doorbell when there is news. Fails only if the options are wrong. */
AC_MUST_USE ac_status ac_source_new(ac_consumer *consumer, ac_source **source, ac_error *error);
/* Leaves the group. */
void ac_source_free(ac_source *source);

/* Serves the group; call it at least every second. True if the partitions are no longer the tenure's. */
bool ac_source_poll(ac_source *source);
/* How long the group waits for a member to let go, before it goes on without it. */
int64_t ac_source_patience_ms(const ac_source *source);
/* Once the tenure has ended: lets a rebalance go on. */
void ac_source_let_go(ac_source *source);

/* Gives the tenure a track for each assigned partition, if any. `*cluster` is NULL or for the caller to free.
 */
void ac_source_assignment(ac_source *source, ac_tenure *tenure, char **cluster);
/* Starts fetching from each track's read_offset. `created_ms` is when the subscription first ran. */
AC_MUST_USE ac_status ac_source_start(ac_source *source, ac_tenure *tenure, int64_t created_ms,
                                      ac_error *error);

/* Appends about `room` of the records that have come, and returns how many more it dropped for their type. */
size_t ac_source_read(ac_source *source, ac_tenure *tenure, ac_room room, ac_items *items);
bool ac_source_has_more(ac_source *source);

/* Updates each track's end_offset. */
void ac_source_measure(ac_source *source, ac_tenure *tenure);
/* Tells Kafka the positions, for lag tools. It neither waits nor minds a failure. */
void ac_source_commit(ac_source *source, ac_tenure *tenure);
