/* The relay's calls to Kafka, for one term and one thread. After any failure the term is over. */
#pragma once

#include "kafka/topic.h"
#include "relay/blame.h"
#include "relay/record.h"
#include "runtime/sidecar.h"

typedef struct sink sink;
typedef struct sink_topic sink_topic;

typedef struct {
    sink_topic *handle;
    int partitions;
    ac_kafka_topic_limits limits;
    bool fresh;  /* Just fetched from Kafka. */
    bool unused; /* Nothing has been sent to it in this term. */
} topic_facts;

/* Connects, without disturbing whoever leads. It gives up early if the sidecar stops. */
AC_MUST_USE ac_status sink_open(sidecar *owner, const char *outbox_id, caution *care, sink **opened,
                                ac_error *error);
/* Aborts an open transaction if it can. Takes NULL. */
void sink_close(sink *self);
/* Borrowed. */
kafka_names sink_names(const sink *self);
/* Whether its certificates have changed on disk; librdkafka cannot reload them. */
bool sink_is_stale(sink *self);
/* The largest batch of records that it makes. */
int64_t sink_batch_bytes(const sink *self);

typedef enum {
    CURSOR_GLANCE,  /* The newest that is committed now; a missing topic has none. */
    CURSOR_SETTLED, /* Creates a missing topic, and waits for open transactions to end. */
} cursor_reading;

AC_MUST_USE ac_status sink_read_cursor(sink *self, cursor_reading how, cursor *mark, bool *found,
                                       ac_error *error);
/* Ends every earlier producer of this outbox, and settles its last transaction. */
AC_MUST_USE ac_status sink_fence(sink *self, ac_error *error);

/* AC_REJECT if the topic is at fault; that alone does not end the term. */
AC_MUST_USE ac_status sink_admit(sink *self, const char *topic, topic_facts *facts, ac_error *error);

/* Unless the topic's facts are very recent, has the next sink_admit() fetch them anew, and returns true. */
bool sink_doubt(sink_topic *topic);

/* Begins a transaction if none is open. Blocks while too much is unsent. */
AC_MUST_USE ac_status sink_send(sink *self, sink_topic *topic, const outbox_event *event,
                                const record_origin *origin, ac_error *error);
/* Waits until Kafka has all that was sent. */
AC_MUST_USE ac_status sink_flush(sink *self, ac_error *error);
/* Makes what was sent visible, together with the cursor. */
AC_MUST_USE ac_status sink_commit(sink *self, const cursor *mark, ac_error *error);

/* After a failure: what Kafka said of the records since the last commit. Borrowed. */
const evidence *sink_evidence(const sink *self);
