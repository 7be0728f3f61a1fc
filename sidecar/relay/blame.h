/* Deciding who is at fault when Kafka fails a transaction. No I/O.
 *
 * Kafka refuses batches of records, and a forbidden topic fails the whole transaction, so the first failure
 * rarely names the culprit. The next term then proceeds with more caution, until it does. */
#pragma once

#include "relay/store.h"

enum { MAX_FAULTS = 500, MAX_HOLDS = MAX_FAULTS + 1 };

typedef enum {
    FAULT_SIZE,   /* Its batch of records is too large. */
    FAULT_RECORD, /* Something in its batch of records is invalid. */
    FAULT_TOPIC,  /* The topic is missing or forbidden. */
    FAULT_STALL,  /* Its partition did not answer. */
} fault_kind;

typedef struct {
    fault_kind kind;
    event_ref event;
    const char *topic;
    const char *cause;
} fault;

typedef struct {
    fault *faults;
    size_t count;
    bool forbidden;   /* Some topic of the transaction is. */
    bool kafka_works; /* As a whole, so a stall is the fault of its topic. */
} evidence;

/* What one term hands to the next. Start with {0}. */
typedef struct {
    int strikes;         /* Refusals of records that were not traced. */
    bool one_by_one;     /* Send each record in a batch of its own. */
    bool probe_topics;   /* Send each topic's first record alone. It stays on, for the retries. */
    bool oversize;       /* The refusals were for size. */
    position until;      /* Caution ends once this is published. */
    int64_t batch_bytes; /* A limit on batches of records that some topic needs, or 0. */
    int64_t stalled_ms;  /* When a partition was last found silent, or 0. */
    bool rehearsed;      /* A rehearsal has been held since the last commit. */
} caution;

/* Judges a failure while publishing up to `reached`. `probed` is the record that was being sent alone, or
 * NULL. Writes up to MAX_HOLDS holds and their count, and raises `care`. Returns whether starting over at
 * once has a better chance; otherwise Kafka itself is in trouble. */
bool blame_assign(const evidence *seen, const outbox_event *probed, const position *reached, caution *care,
                  hold *holds, size_t *count);

/* Lowers `care` after `published` has been committed with batches of `batch_bytes`. Returns whether the
 * producer must be replaced to regain its speed. */
bool blame_relax(caution *care, const position *published, int64_t batch_bytes);

/* Whether a topic with these limits would refuse the record; if so, fills `verdict`. */
bool blame_foresee(const outbox_event *event, size_t size, int64_t max_bytes, bool compacted, hold *verdict);

AC_PRINTF(3) hold hold_of(event_ref event, bool whole_topic, const char *format, ...);
