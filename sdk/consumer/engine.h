/* What the engine's threads share.
 *
 * The keeper (the thread in ac_consumer_run) reads Kafka and does all the bookkeeping in PostgreSQL, in bulk.
 * Workers take runs of events from the schedule and call the handler. The janitor publishes dead letters and
 * deletes old claims. `mutex` guards whatever is neither constant, atomic nor marked as one thread's. */
#pragma once

#include "base/thread.h"
#include "consumer/hosted.h"
#include "consumer/options.h"
#include "consumer/policy.h"
#include "consumer/schedule.h"
#include "consumer/track.h"
#include "pg/pool.h"

#define AC_INBOX_TIMEOUT_MS 30000 /* For one round trip of the engine's own. */
#define AC_INBOX_FENCED "ACI01"
/* A call that takes this long no longer keeps others in its transaction, nor its key's events in memory. */
#define AC_STUCK_MS 1000

/* One spell of owning some partitions, under one epoch. Any doubt about the database's state ends it. */
typedef struct {
    int subscription;
    int64_t epoch;
    int64_t step;
    ac_track *tracks;
    size_t track_count;
    ac_schedule *schedule;
    atomic_bool ending;       /* No more runs start. */
    bool cancelled;           /* The keeper's: those that still run have been told to stop. */
    int64_t repeats_until_ms; /* The keeper's: duplicates came lately, so more are expected. */
    int users;                /* The keeper, and workers that have a run. The last one frees it. */
} ac_tenure;

typedef struct {
    ac_consumer *consumer;
    pthread_t thread;
    ac_tenure *tenure; /* While it has a run. */
    int64_t step;
    ac_items run;
    /* While it is inside the handler, and only then, the keeper may look at the run or shrink it. */
    ac_item *current;
    int64_t current_since_ms;
    bool shared; /* Other calls wait in the same transaction. */
    bool evicted;
    PGcancel *query;
    atomic_bool cancelled;
    int setbacks; /* Its own: runs in a row that could not be made. */
} ac_worker;

/* In the order of their importance. */
typedef enum {
    AC_TROUBLE_KEEPER,
    AC_TROUBLE_KAFKA,
    AC_TROUBLE_WORKER,
    AC_TROUBLE_JANITOR,
    AC_TROUBLE_COUNT
} ac_troubled;

struct ac_consumer {
    ac_plan plan;
    const char *kind;
    ac_hosted_handler *hosted;
    ac_checker *own_checker;
    ac_pg_pool *pool;
    ac_worker *workers;
    int doorbell;                     /* An eventfd that wakes the keeper. */
    _Atomic int64_t stop_deadline_ms; /* 0 until a stop. */
    ac_bell janitor_bell;

    pthread_mutex_t mutex;
    pthread_cond_t work;
    ac_tenure *tenure;
    bool closed;
    bool backed_up; /* The keeper has more events, and wants to hear of room for them. */
    int capacity;
    ac_pace pace;
    ac_consumer_stats stats;
    struct {
        ac_error error;
        int64_t quiet_until_ms;
        bool logged;
    } troubles[AC_TROUBLE_COUNT];
};

/* Safe in a signal handler. */
void ac_engine_ring(ac_consumer *consumer);
/* With the mutex held: wakes a worker if there is a run for it. */
void ac_engine_offer_work(ac_consumer *consumer);
bool ac_engine_has_work(const ac_consumer *consumer);
/* With the mutex held. */
void ac_engine_leave_tenure(ac_tenure *tenure);

/* Shows `error` in the status, and logs it now and then. NULL says that the trouble is over. Takes the mutex.
 */
void ac_engine_trouble(ac_consumer *consumer, ac_troubled who, const ac_error *error);

/* The threads. The keeper returns after a stop, with its partitions given up and its workers cancelled. */
AC_MUST_USE ac_status ac_keeper_run(ac_consumer *consumer, ac_error *error);
void *ac_worker_run(void *argument);
void *ac_janitor_run(void *argument);
