/* How long to rest between two batches when there is no backlog. No I/O.
 *
 * A Kafka transaction that begins before the broker has finished the last one is turned away, and librdkafka
 * then waits a fixed 20 ms; a shorter rest avoids that. And larger batches leave more of the
 * database to its writers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t settle_us; /* What the broker seems to need after a commit. */
} rest;

#define REST_INIT ((rest){.settle_us = 3900})

/* Takes the size and the duration of the batch just published. */
int64_t rest_after_ms(rest *self, bool transactional, size_t events, int64_t took_ms);
