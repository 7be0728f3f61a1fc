/* The keeper's loop: one tenure after another, until a stop. */
#include "consumer/keeper.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "consumer/store.h"

enum {
    HANDOVER_MS = 2000, /* How long running handlers may hold up a rebalance. */
    FIRST_PAUSE_MS = 100,
    MAX_PAUSE_MS = 3000,
    STEADY_MS = 5000, /* A tenure that lasted this long did not fail for the same reason as the last. */
    MIN_WINDOW = 1024,
    MAX_WINDOW = 16384,
    WINDOW_BYTES = 8 << 20,
};

static void wait_for_news(const ac_keeper *keeper, int64_t wake_ms) {
    struct pollfd doorbell = {.fd = keeper->consumer->doorbell, .events = POLLIN};
    if (ac_left_ms(wake_ms) && poll(&doorbell, 1, ac_left_ms(wake_ms)) > 0)
        eventfd_read(doorbell.fd, &(eventfd_t){0});
}

static void leave(ac_keeper *keeper, ac_tenure **tenure) {
    pthread_mutex_lock(&keeper->consumer->mutex);
    ac_engine_leave_tenure(*tenure);
    pthread_mutex_unlock(&keeper->consumer->mutex);
    *tenure = NULL;
}

static ac_status release(ac_keeper *keeper, ac_error *error) {
    if (keeper->unreleased && keeper->unreleased->epoch)
        AC_TRY(ac_store_release(keeper->conn, keeper->unreleased, error));
    leave(keeper, &keeper->unreleased);
    return AC_OK;
}

static ac_status begin_tenure(ac_keeper *keeper, ac_error *error) {
    ac_consumer *consumer = keeper->consumer;
    const ac_consumer_options *options = &consumer->plan.options;
    int subscription;
    AC_TRY(ac_pg_reconnect(&options->database, AC_PG_PRIMARY, "aftercommit consumer", &keeper->conn, error));
    AC_TRY(ac_store_register(keeper->conn, consumer, &subscription, error));
    AC_TRY(release(keeper, error));

    ac_tenure *tenure = keeper->tenure = ac_alloc(1, sizeof *tenure);
    tenure->subscription = subscription;
    tenure->users = 1;
    char *cluster;
    ac_source_assignment(keeper->source, tenure, &cluster);
    size_t window =
        AC_MIN(AC_MAX(4 * (size_t)options->workers * options->batch_size, MIN_WINDOW), MAX_WINDOW);
    tenure->schedule =
        ac_schedule_new(tenure->track_count, (ac_room){window, WINDOW_BYTES}, options->workers);
    int64_t created_ms;
    ac_status status = ac_store_acquire(keeper->conn, consumer, tenure, cluster, &created_ms, error);
    free(cluster);
    AC_TRY(status);
    AC_TRY(ac_source_start(keeper->source, tenure, created_ms, error));

    keeper->report_ms = keeper->load_ms = 0;
    pthread_mutex_lock(&consumer->mutex);
    consumer->tenure = tenure;
    consumer->stats.partitions = (int)tenure->track_count;
    pthread_mutex_unlock(&consumer->mutex);
    if (tenure->track_count)
        ac_log(AC_LOG_INFO, "subscription \"%s\" has %zu partitions", options->name, tenure->track_count);
    return AC_OK;
}

static size_t count_running(ac_keeper *keeper) {
    pthread_mutex_lock(&keeper->consumer->mutex);
    size_t running = ac_schedule_running(keeper->tenure->schedule);
    pthread_mutex_unlock(&keeper->consumer->mutex);
    return running;
}

/* Cancelling a query takes a new connection, which is not worth waiting for when the database is away. */
static void cancel_workers(ac_keeper *keeper, bool queries_too) {
    ac_consumer *consumer = keeper->consumer;
    for (int i = 0; i < consumer->plan.options.workers; i++) {
        ac_worker *worker = &consumer->workers[i];
        PGcancel *query = NULL;
        pthread_mutex_lock(&consumer->mutex);
        if (worker->tenure == keeper->tenure)
            worker->cancelled = true;
        if (worker->tenure == keeper->tenure && queries_too) {
            query = worker->query;
            worker->query = NULL;
        }
        pthread_mutex_unlock(&consumer->mutex);
        char ignored[256];
        if (query)
            PQcancel(query, ignored, sizeof ignored);
        PQfreeCancel(query);
    }
}

static int64_t handover_ms(const ac_keeper *keeper) {
    return AC_MIN(HANDOVER_MS, ac_source_patience_ms(keeper->source) / 4);
}

/* Keeps the books until the running handlers have returned, or the deadline, which a rebalance brings closer.
 */
static ac_status wait_for_workers(ac_keeper *keeper, int64_t deadline_ms, ac_error *error) {
    while (count_running(keeper) && ac_left_ms(deadline_ms)) {
        int64_t stop_ms = keeper->consumer->stop_deadline_ms;
        if (ac_source_poll(keeper->source) && !stop_ms)
            deadline_ms = AC_MIN(deadline_ms, ac_now_ms() + handover_ms(keeper));
        if (stop_ms && !keeper->tenure->cancelled)
            deadline_ms = AC_MIN(deadline_ms, stop_ms);
        int64_t wake_ms;
        AC_TRY(ac_keeper_turn(keeper, &wake_ms, error));
        wait_for_news(keeper, AC_MIN(wake_ms, deadline_ms));
    }
    return AC_OK;
}

/* A handler that outlasts this goes on by itself. Its claim keeps the next owner from running the same event.
 */
static ac_status drain(ac_keeper *keeper, ac_error *error) {
    pthread_mutex_lock(&keeper->consumer->mutex);
    keeper->tenure->ending = true;
    pthread_mutex_unlock(&keeper->consumer->mutex);
    AC_TRY(wait_for_workers(keeper, ac_now_ms() + INT32_MAX, error));
    keeper->tenure->cancelled = true;
    cancel_workers(keeper, true);
    AC_TRY(wait_for_workers(keeper, ac_now_ms() + handover_ms(keeper) / 4, error));
    keeper->report_ms = 0;
    return ac_keeper_turn(keeper, &(int64_t){0}, error);
}

/* A paused subscription keeps nothing in memory, so that an operator can change any of its parked events.
 * When it resumes, its positions are checked anew: it may have stopped fetching, and missed that a topic was
 * replaced. */
static bool pause_ends_tenure(ac_keeper *keeper, bool *was_paused) {
    pthread_mutex_lock(&keeper->consumer->mutex);
    const ac_schedule *schedule = keeper->tenure->schedule;
    bool paused = keeper->consumer->stats.paused;
    bool has_work = !ac_schedule_running(schedule) && !ac_schedule_is_empty(schedule);
    pthread_mutex_unlock(&keeper->consumer->mutex);
    *was_paused |= paused;
    return paused ? has_work : *was_paused;
}

static ac_status serve(ac_keeper *keeper, ac_error *error) {
    for (bool first = true, was_paused = false;
         !keeper->consumer->stop_deadline_ms && !ac_source_poll(keeper->source) &&
         !pause_ends_tenure(keeper, &was_paused);
         first = false) {
        int64_t wake_ms;
        AC_TRY(ac_keeper_turn(keeper, &wake_ms, error));
        if (first)
            ac_engine_trouble(keeper->consumer, AC_TROUBLE_KEEPER, NULL);
        wait_for_news(keeper, wake_ms);
    }
    return drain(keeper, error);
}

static void end_tenure(ac_keeper *keeper) {
    ac_consumer *consumer = keeper->consumer;
    if (!keeper->tenure)
        return;
    pthread_mutex_lock(&consumer->mutex);
    keeper->tenure->ending = true;
    consumer->tenure = NULL;
    consumer->stats.partitions = 0;
    pthread_mutex_unlock(&consumer->mutex);
    cancel_workers(keeper, false);
    keeper->unreleased = keeper->tenure;
    keeper->tenure = NULL;
}

static void pause_after(ac_keeper *keeper, int failures) {
    int64_t until_ms = ac_now_ms() + ac_backoff_ms(failures, FIRST_PAUSE_MS, MAX_PAUSE_MS);
    do {
        ac_source_poll(keeper->source);
        ac_source_let_go(keeper->source);
        wait_for_news(keeper, until_ms);
    } while (ac_left_ms(until_ms) && !keeper->consumer->stop_deadline_ms);
}

/* Only a set-up that never worked is fatal. Later, a missing grant or secret may well come back. */
static ac_status keep(ac_keeper *keeper, ac_error *error) {
    bool has_worked = false;
    for (int failures = 0; !keeper->consumer->stop_deadline_ms;) {
        int64_t began_ms = ac_now_ms();
        ac_status status = begin_tenure(keeper, error);
        has_worked |= status == AC_OK;
        if (status == AC_OK)
            status = serve(keeper, error);
        end_tenure(keeper);
        if (status == AC_OK)
            status = release(keeper, error);
        ac_source_let_go(keeper->source);
        if (status == AC_FATAL && !has_worked)
            return status;
        if (status == AC_OK)
            continue;
        failures = ac_now_ms() - began_ms > STEADY_MS ? 1 : failures + 1;
        ac_engine_trouble(keeper->consumer, AC_TROUBLE_KEEPER, error);
        pause_after(keeper, failures);
    }
    return AC_OK;
}

ac_status ac_keeper_run(ac_consumer *consumer, ac_error *error) {
    ac_keeper keeper = {.consumer = consumer};
    ac_status status = ac_source_new(consumer, &keeper.source, error);
    if (status == AC_OK)
        status = keep(&keeper, error);
    ac_bell_close(&consumer->janitor_bell);
    ac_source_free(keeper.source);
    leave(&keeper, &keeper.unreleased);
    PQfinish(keeper.conn);
    return status;
}
