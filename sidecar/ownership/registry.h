/* The owners' topic: following it, and writing to it. For one thread. AC_REJECT means that Kafka does not
 * allow it, and AC_RETRY that Kafka is away. */
#pragma once

#include <jansson.h>

#include "kafka/client.h"

/* Start with the first two members set. */
typedef struct {
    const ac_kafka_options *options;
    const char *topic_name;
    json_t *claims; /* By their records' keys; NULL until the first read. */
    rd_kafka_t *reader;
    int64_t next_offset;
} registry;

/* Brings `claims` up to date. The first call creates the topic if it is missing. */
AC_MUST_USE ac_status registry_read(registry *self, ac_error *error);
/* After a read. */
AC_MUST_USE ac_status registry_write(registry *self, const char *key, json_t *claim, ac_error *error);
/* Disconnects and forgets. Call it after any failure; the next read starts over. */
void registry_close(registry *self);
