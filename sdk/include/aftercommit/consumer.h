/* Part of <aftercommit.h>: reading records and consuming them. See docs/consumers.md. */
#pragma once

#include <libpq-fe.h>
#include <librdkafka/rdkafka.h>

#include "aftercommit/check.h"
#include "aftercommit/common.h"

typedef struct {
    const char *name;
    ac_bytes value;
} ac_record_header;

/* A record as an event. Text is valid UTF-8. All bytes that are not null are followed by a NUL. */
typedef struct {
    /* From ce_id, or else the `id` header, or else "topic:partition:offset:timestamp". */
    const char *id;
    /* For claim() and other systems' idempotency keys: the id if it is a UUID and this is no replay,
     * or else the id, "@" and a hash of topic, source and replay. */
    const char *idempotency_key;
    /* Each of these is NULL if the record lacks its header. */
    const char *type;
    const char *source;
    const char *subject;
    const char *time;
    const char *token; /* For existence checks. */
    const char *content_type;
    const char *traceparent;
    const char *replay; /* Names the replay that asks for this event to be handled again. */

    ac_bytes key;
    ac_bytes payload;                /* Null for a tombstone. */
    const ac_record_header *headers; /* All of them, in order. */
    size_t header_count;

    const char *topic;
    int32_t partition;
    int64_t offset;
    int64_t timestamp_ms; /* -1 if the record has none. */
    rd_kafka_timestamp_type_t timestamp_type;

    /* Set only inside a consumer's handler. */
    int attempt;             /* 1 the first time. */
    const ac_answer *answer; /* What the existence check found, or NULL if there is none. */
    struct ac_attempt *engine;
} ac_event;

/* Copies a record from a consumer of your own. Any record will do; NULL only if `record->err` is set. */
AC_API ac_event *ac_event_decode(const rd_kafka_message_t *record);
AC_API void ac_event_free(ac_event *event);
/* The value of the last header of that name; null if there is none. */
AC_API ac_bytes ac_event_header(const ac_event *event, const char *name);

typedef enum {
    AC_DONE,
    AC_TRY_AGAIN, /* Roll back and retry after a backoff, until the attempts are used up. */
    AC_GIVE_UP,   /* Roll back; the event is dead at once. */
    AC_CANCELLED, /* Roll back; this was not an attempt. */
} ac_verdict;

/* Verdicts with a reason, which is copied and kept for operators: `return ac_give_up(event, "no address");`.
 * In a batch they also say which event is at fault. An `after_ms` of 0 leaves the delay to the backoff. */
AC_API ac_verdict ac_try_again(const ac_event *event, int64_t after_ms, const char *reason);
AC_API ac_verdict ac_give_up(const ac_event *event, const char *reason);
/* Whether the handler should return AC_CANCELLED, because the drain is over or the partition has moved. Any
 * thread may ask until the handler returns. */
AC_API bool ac_event_is_cancelled(const ac_event *event);

/* Handlers run on several threads at once, but never for the same key. `txn` is inside the transaction that
 * holds the claim; leave ending it to the consumer. Events are borrowed until the handler returns. */
typedef ac_verdict ac_handler(const ac_event *event, PGconn *txn, void *context);
/* Each key's events come in order. A batch that fails is split until the event at fault is found. */
typedef ac_verdict ac_batch_handler(const ac_event *events, size_t count, PGconn *txn, void *context);

typedef enum { AC_ON_ABSENT_RETRY, AC_ON_ABSENT_DELIVER, AC_ON_ABSENT_SKIP } ac_on_absent;

/* The existence check that comes before the handler. It is on if `entity` has a name or a table. */
typedef struct {
    ac_entity entity;
    ac_checker *checker; /* NULL looks in the consumer's own database. */
    /* Where the row's id is: "subject", "key" or "header:NAME". NULL means the subject, or else the key. */
    const char *id_from;
    ac_on_absent on_absent;
    int64_t wait_ms; /* How long to wait for a reader that is behind before parking the event; 0 means 1 s. */
} ac_consumer_check;

/* Where a subscription begins in a partition that it has never read. */
typedef enum {
    AC_START_EARLIEST,
    AC_START_LATEST,    /* At the time when the subscription first ran. */
    AC_START_COMMITTED, /* At the group's offsets in Kafka, or else the earliest. */
} ac_start;

/* Zero or NULL gives the default. Lists are comma-separated. */
typedef struct {
    const char *name;     /* Required. Consumers of one name share the work, and the database. */
    const char *topics;   /* Required. */
    ac_database database; /* Required: the consumer's own. */
    ac_kafka_options kafka;
    ac_handler *handler; /* One of the two is required. */
    ac_batch_handler *batch_handler;
    void *context;

    const char *group; /* The Kafka consumer group; by default the name. */
    const char *types; /* Only events of these types, with `*` allowed as a suffix; by default all. */
    ac_start start;
    ac_consumer_check check;

    int workers; /* Handlers running at once: 8. */
    /* The most events in one transaction: 500 for a batch handler; 64 for the other, whose calls share a
     * transaction only while there is a backlog and commits would take much of the time. */
    int batch_size;
    int64_t timeout_ms; /* How long a handler may leave its transaction idle: 5 minutes. */
    int64_t drain_ms;   /* How long a stop waits for running handlers before it cancels them: 10 s. */

    int max_attempts;       /* 20 */
    int64_t backoff_ms;     /* After the first failure: 1 s. It doubles, less up to half as jitter. */
    int64_t max_backoff_ms; /* 5 minutes */
    bool release_dead_keys; /* Let a dead event's key go on, giving up its order. */
    bool no_dead_letters;   /* Do not publish dead events to <topic>-dlt. */

    int64_t claim_retention_ms; /* 7 days, counted back from when the consumer last caught up. */
} ac_consumer_options;

/* Counts are this consumer's, since it was made. */
typedef struct {
    uint64_t handled;
    uint64_t duplicates;
    uint64_t filtered; /* By type. */
    uint64_t skipped_absent;
    uint64_t skipped_state;
    uint64_t retries; /* Failed attempts that leave another. */
    uint64_t dead;
    int64_t lag; /* Records in this consumer's partitions from the oldest unfinished one on. */
    int partitions;
    int running;
    bool paused;
    ac_error trouble; /* What keeps it from working; the status is AC_OK if nothing does. */
} ac_consumer_stats;

typedef struct ac_consumer ac_consumer;

/* Checks the options and connects to nothing. What they point to must outlive the consumer. */
AC_API AC_MUST_USE ac_status ac_consumer_new(const ac_consumer_options *options, ac_consumer **consumer,
                                             ac_error *error);
/* Installs the inbox's tables if they are missing, and consumes until ac_consumer_stop(). It outlasts outages
 * of PostgreSQL and Kafka, and fails only with AC_FATAL. Call it once. */
AC_API AC_MUST_USE ac_status ac_consumer_run(ac_consumer *consumer, ac_error *error);
/* Begins the drain and returns at once. Safe from any thread, and in a signal handler. */
AC_API void ac_consumer_stop(ac_consumer *consumer);
/* Thread-safe. */
AC_API ac_consumer_stats ac_consumer_get_stats(ac_consumer *consumer);
/* Not while ac_consumer_run() is running. */
AC_API void ac_consumer_free(ac_consumer *consumer);
