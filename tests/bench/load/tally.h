/* Checking what arrives against what was written. Any fault ends the program. For one thread at a time. */
#pragma once

#include "program.h"
#include "workload.h"

typedef struct {
    workload work;
    int64_t skip_us; /* Events sent this early in the run are left out of the latencies. */
    int64_t received;
    int64_t first_us;
    int64_t last_us;
    bool *seen;
    int64_t *newest; /* One more than the last event of each writer in each lane. */
    order expected;
    timings latencies;
} tally;

/* A lane is what keeps its order: a partition, or a key. */
tally tally_open(int64_t lanes);
/* The number of the event that has this payload, which may lack a NUL. */
int64_t tally_number(ac_bytes payload);
void tally_add(tally *self, int64_t lane, const char *topic, ac_bytes key, ac_bytes payload);
/* Whether the writers have finished and all their events are in. Dies if they have long stopped coming. */
bool tally_is_complete(const tally *self);
/* Prints the figures and frees the tally. */
void tally_report(tally *self);
