/* What source.c and source_read.c share. */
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
    size_t peak;
    size_t record_bytes;
};

void ac_source_fetch_nothing(rd_kafka_t *client);
void ac_source_complain(ac_source *source, const ac_error *error);
void ac_source_complain_of(ac_source *source, const rd_kafka_message_t *message);
