/* What the files that implement sink.h share. */
#pragma once

#include <uthash.h>

#include "relay/sink.h"

struct sink_topic {
    char *name;
    rd_kafka_topic_t *handle;
    topic_facts facts;
    int64_t fetched_ms;
    int64_t expires_ms;
    bool blamed; /* A fault of the whole topic has been noted. */
    UT_hash_handle hh;
};

typedef struct {
    event_ref event;
    sink_topic *topic;
} sent_record;

struct sink {
    const config *settings;
    const ac_kafka_options *options;
    caution *care;
    rd_kafka_t *producer;
    rd_kafka_t *reader; /* Of the cursor; only until the first commit. */
    char *cluster_id;
    char *cursor_topic;
    int64_t batch_bytes;
    sink_topic *topics;
    bool transactional;
    bool in_transaction;
    int64_t written_beat;
    int64_t committed_us;
    int64_t cursor_offset; /* Of the last that was sent; negative before the first. */
    /* Since the last commit. */
    sent_record *sent;
    size_t sent_count;
    size_t sent_capacity;
    size_t unmetered_bytes;
    rd_kafka_resp_err_t failure;
    bool cursor_failed;
    evidence seen;
};

int64_t sink_deadline_ms(const sink *self);
/* Opens a transaction on the cursor's partition that is never committed. Its abort also ends any that the
 * broker left open there for this outbox. */
void sink_touch_cursor(sink *self);
void sink_on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *record, void *opaque);
