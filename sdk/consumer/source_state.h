/* What the source*.c files share. */
#pragma once

#include "consumer/source.h"

struct ac_source {
    ac_consumer *consumer;
    rd_kafka_t *client;
    rd_kafka_queue_t *events;
    rd_kafka_queue_t *records;
    rd_kafka_topic_partition_list_t *assigned; /* NULL while out of the group. */
    bool changed;
    bool revoking;
    bool closing;
    int64_t opened_ms;
    int64_t left_ms;
    int64_t failed_ms;
    int64_t surveyed_ms;
    /* Since the queue of records was last empty or prodded: its greatest length, and the payloads taken. */
    size_t peak;
    size_t taken_bytes;
};

void ac_source_fetch_nothing(rd_kafka_t *client);
void ac_source_complain(ac_source *source, const ac_error *error);
void ac_source_complain_of(ac_source *source, const rd_kafka_message_t *message);

/* The tenure's partitions, each with that offset, for the caller to destroy. */
rd_kafka_topic_partition_list_t *ac_source_list(const ac_tenure *tenure, int64_t offset);
/* Negative if Kafka did not say, or has no record that late. */
int64_t ac_source_offset_in(rd_kafka_topic_partition_list_t *list, const ac_track *track);
/* Fetches anew, for the tracks that are astray. */
void ac_source_redirect(ac_source *source, ac_tenure *tenure);
