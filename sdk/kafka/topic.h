/* Finding out about topics, and creating them. Each call blocks until the deadline at most. */
#pragma once

#include "kafka/client.h"

typedef struct {
    int partitions;        /* -1 for the broker's default. */
    int replication;       /* -1 for the broker's default. */
    const ac_pair *config; /* Ends with a NULL name; may be NULL. */
} ac_kafka_topic_plan;

typedef struct {
    int64_t max_bytes; /* The limit on a batch of records; 0 if Kafka does not say. */
    bool compacted;
} ac_kafka_topic_limits;

/* Counts the topic's partitions, first creating it by `plan` if it is missing and `plan` is not NULL. Also
 * readies `client` to use it without delay. AC_REJECT if the topic is at fault, with `*partitions` 0 if it
 * is missing and -1 otherwise; AC_RETRY if Kafka is. */
AC_MUST_USE ac_status ac_kafka_topic_find(rd_kafka_t *client, const char *topic,
                                          const ac_kafka_topic_plan *plan, int64_t deadline_ms,
                                          int *partitions, ac_error *error);

/* Best effort: reading limits needs the right DescribeConfigs. */
ac_kafka_topic_limits ac_kafka_topic_describe(rd_kafka_t *client, const char *topic, int64_t deadline_ms);
