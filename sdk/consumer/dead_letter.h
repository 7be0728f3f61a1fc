/* Publishing dead events to <topic>-dlt, with the headers that Spring Kafka gives its dead letters. */
#pragma once

#include "consumer/options.h"

typedef struct {
    ac_event *event;
    const char *reason;
    ac_error outcome;
} ac_dead_letter;

/* Sets each letter's outcome. One that Kafka finds too large goes without its payload, and if need be without
 * its key and headers. It returns within seconds. */
void ac_dead_letters_publish(const ac_consumer_options *options, ac_dead_letter *letters, size_t count);
