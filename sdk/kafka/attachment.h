/* What every client carries, for the files that implement kafka/client.h. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "kafka/client.h"

typedef struct {
    void *context;
    ac_kafka_options options;
    rd_kafka_t *_Atomic client; /* NULL while it is being made. */
    char *username;
    bool scram;
    /* For ac_kafka_is_stale(). */
    uint64_t certificates;
    int64_t next_look_ms;
    bool stale;
    pthread_mutex_t mutex; /* For the rest. */
    char trouble[512];     /* Why a connection last failed. */
    int64_t trouble_ms;
    bool lacks_credentials; /* That is the trouble, and the failures that follow from it say less. */
} ac_kafka_attachment;
