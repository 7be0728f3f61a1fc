/* One assigned partition, and whether its stored position still means what it did. No I/O. The keeper's.
 *
 * A topic that is deleted and made anew reuses its offsets. So the last record read is stored with the
 * position, as a landmark, and a new owner looks at it before it goes on. If it is gone, retention or
 * compaction may have taken it: the topic is then another only if it holds a record before the position that
 * cannot have been read. */
#pragma once

#include "consumer/event.h"

typedef struct {
    int64_t offset; /* Negative if no record was read. */
    int64_t fingerprint;
    int64_t newest_ms; /* No record before the position has a later timestamp. */
} ac_landmark;

typedef enum {
    AC_TRACK_TRUSTED,
    AC_TRACK_AT_LANDMARK, /* The first record to come should be the landmark. */
    AC_TRACK_LOST,        /* It was not; ac_track_search() is due. */
    AC_TRACK_SEARCHING,   /* Records before the position are looked at, and dropped. */
} ac_track_state;

/* Negative offsets are unknown, or librdkafka's names for an offset. */
typedef struct {
    char *topic;
    int32_t partition;
    int position;
    int64_t read_offset; /* The next one to be handed on. */
    int64_t end_offset;
    int64_t inherited_offset; /* An owner that died may have attempted the events before it. */
    int64_t next_offset;      /* As last written to the database... */
    int64_t started_offset;
    int64_t committed_offset; /* ...and to Kafka. */

    ac_landmark landmark;
    ac_track_state state;
    int64_t search_offset; /* Until it is trusted, the next one to come from Kafka. */
    bool astray;           /* What comes is of no use until it is fetched anew. */
} ac_track;

/* Begins the check of a stored position. */
void ac_track_doubt(ac_track *track);
/* Where Kafka is to send from. */
int64_t ac_track_fetch_offset(const ac_track *track);

typedef enum {
    AC_RECORD_NEXT,
    AC_RECORD_PASSED,
    AC_RECORD_FOREIGN, /* It is not from the log that the position was in. */
} ac_record_kind;

/* Kafka sent a record... */
ac_record_kind ac_track_meet(ac_track *track, const ac_event *event);
/* ...or has no more before `offset`... */
void ac_track_reach_end(ac_track *track, int64_t offset);
/* ...or lacks the offset asked for. True if that was the position itself. */
bool ac_track_miss(ac_track *track);

/* For a lost track. `newer_offset` is the first with a timestamp after newest_ms, or negative. */
void ac_track_search(ac_track *track, int64_t newer_offset);
/* Goes on from the oldest record. Claims make up for whatever is read twice. */
void ac_track_start_over(ac_track *track);
