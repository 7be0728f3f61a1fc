/* An event as a Kafka record: a CloudEvent in binary mode. No I/O. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "relay/page.h"

/* What every record of one batch has in common. */
typedef struct {
    ac_bytes source;
    ac_bytes token;
} record_origin;

/* For the caller to free, or to hand to librdkafka. */
rd_kafka_headers_t *record_headers(const outbox_event *event, const record_origin *origin);

/* What the record counts, alone in a batch and uncompressed, against a topic's max.message.bytes. */
size_t record_size(const outbox_event *event, const record_origin *origin);
