/* The events that a consumer has in memory: which may run now, and what the database must be told. No I/O and
 * no locking.
 *
 * A lane is one key in one partition. Its parked events always come before those that only Kafka has, so when
 * an event is parked, everything behind it in its lane is parked too. */
#pragma once

#include "consumer/item.h"

typedef struct ac_schedule ac_schedule;

typedef struct {
    size_t count;
    size_t bytes;
} ac_room;

/* What to write in one transaction. The caller owns it from ac_schedule_collect() to ac_schedule_confirm().
 */
typedef struct {
    ac_items finished;
    ac_items parking; /* Each lane's in order. */
} ac_changes;

ac_schedule *ac_schedule_new(size_t track_count, ac_room window, size_t workers);
/* With its items. None may be taken. */
void ac_schedule_free(ac_schedule *schedule);

/* How much to add now. It is nothing until a good part of the window is free, so that events come in bulk. */
ac_room ac_schedule_room(const ac_schedule *schedule);
/* Takes over an item. Each lane's must come in order. A fate of held parks it, and one of duplicate ends it.
 */
void ac_schedule_add(ac_schedule *schedule, ac_item *item);
/* The offset of the oldest event that only Kafka has, or `otherwise`. It moves in ac_schedule_collect(). */
int64_t ac_schedule_position(const ac_schedule *schedule, size_t track, int64_t otherwise);
bool ac_schedule_is_empty(const ac_schedule *schedule);

/* Whether ac_schedule_take() would give anything. */
bool ac_schedule_is_ready(const ac_schedule *schedule);
/* Starts a run: fills the empty `run` with up to `most` items, each lane's in order. */
void ac_schedule_take(ac_schedule *schedule, size_t most, bool one_per_lane, ac_items *run);
/* Ends a run and empties it. Items that are still open run again. */
void ac_schedule_settle(ac_schedule *schedule, ac_items *run);
size_t ac_schedule_running(const ac_schedule *schedule);

/* For a run that is stuck. This gives back its items from all lanes but that of `slow`... */
void ac_schedule_evict(ac_schedule *schedule, ac_items *run, const ac_item *slow);
/* ...and this parks its lanes if they crowd others out of the window. Collect before anything else is done.
 */
void ac_schedule_shelve(ac_schedule *schedule, const ac_items *run);

typedef enum { AC_CHANGES_NONE, AC_CHANGES_SOME, AC_CHANGES_URGENT } ac_urgency;

/* Changes are urgent if a key waits for them. */
ac_urgency ac_schedule_urgency(const ac_schedule *schedule);
ac_changes ac_schedule_collect(ac_schedule *schedule);
/* Once they are committed. Frees them. If they cannot be, call it all the same and give up the schedule. */
void ac_schedule_confirm(ac_schedule *schedule, ac_changes *changes);
