#include "consumer/worker.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"

enum { PAUSE_MS = 50, MAX_PAUSE_MS = 2000 };

void ac_worker_enter(ac_worker *worker, ac_item *item, bool shared) {
    pthread_mutex_lock(&worker->consumer->mutex);
    worker->current = item;
    worker->current_since_ms = ac_now_ms();
    worker->shared = shared;
    pthread_mutex_unlock(&worker->consumer->mutex);
}

bool ac_worker_leave(ac_worker *worker) {
    pthread_mutex_lock(&worker->consumer->mutex);
    worker->current = NULL;
    bool whole = !worker->evicted;
    pthread_mutex_unlock(&worker->consumer->mutex);
    return whole;
}

void ac_worker_use(ac_worker *worker, PGconn *conn) {
    PGcancel *query = conn ? PQgetCancel(conn) : NULL;
    pthread_mutex_lock(&worker->consumer->mutex);
    PQfreeCancel(worker->query);
    worker->query = query;
    pthread_mutex_unlock(&worker->consumer->mutex);
}

static ac_status call_handler(ac_worker *worker, ac_error *error) {
    ac_items open = {0};
    for (size_t i = 0; i < worker->run.count; i++)
        if (worker->run.at[i]->fate == AC_FATE_OPEN)
            ac_items_add(&open, worker->run.at[i]);
    ac_status status = AC_OK;
    if (open.count && !worker->tenure->ending)
        status = worker->consumer->hosted ? ac_worker_call_hosted(worker, &open, error)
                                          : ac_worker_call_in_transaction(worker, &open, error);
    ac_items_drop(&open);
    return status;
}

static ac_status make_run(ac_worker *worker, ac_error *error) {
    size_t count = worker->run.count;
    for (size_t i = 0; i < count; i++)
        ac_item_begin_attempt(worker->run.at[i], &worker->cancelled);
    if (!worker->consumer->plan.checks)
        return call_handler(worker, error);
    ac_answer *answers = ac_alloc(count, sizeof *answers);
    ac_status status = ac_worker_check(worker, answers, error);
    if (status == AC_OK)
        status = call_handler(worker, error);
    for (size_t i = 0; i < count; i++)
        ac_answer_clear(&answers[i]);
    free(answers);
    return status;
}

/* Being fenced is for the keeper to find, and a claim that another consumer holds will be settled by it. */
static bool is_routine(const ac_error *error) {
    return strcmp(error->sqlstate, AC_INBOX_FENCED) == 0 || strcmp(error->sqlstate, "55P03") == 0 ||
           strcmp(error->sqlstate, "40001") == 0;
}

/* The run is kept meanwhile, or the next worker would try it at once. */
static void pause_after(ac_worker *worker, ac_status status, const ac_error *error) {
    bool setback = status != AC_OK && !is_routine(error) && !worker->cancelled;
    if (setback || status == AC_OK)
        ac_engine_trouble(worker->consumer, AC_TROUBLE_WORKER, setback ? error : NULL);
    worker->setbacks = setback ? worker->setbacks + 1 : 0;
    bool declined = false;
    for (size_t i = 0; i < worker->run.count; i++)
        declined |= worker->run.at[i]->attempt.verdict == AC_CANCELLED;
    if (status == AC_OK && !declined)
        return;
    int64_t until_ms = ac_now_ms() + ac_backoff_ms(worker->setbacks + 1, PAUSE_MS, MAX_PAUSE_MS);
    while (ac_left_ms(until_ms) && !worker->tenure->ending)
        poll(NULL, 0, AC_MIN(ac_left_ms(until_ms), PAUSE_MS));
}

static void begin_run(ac_worker *worker) {
    ac_consumer *consumer = worker->consumer;
    size_t most = consumer->plan.options.batch_size;
    if (consumer->plan.options.handler)
        most = ac_pace_share(&consumer->pace, most, ac_now_ms());
    worker->tenure = consumer->tenure;
    worker->tenure->users++;
    worker->step = worker->tenure->step;
    worker->evicted = false;
    worker->cancelled = false;
    consumer->stats.running++;
    /* A check has to see what the key's previous event did. */
    ac_schedule_take(worker->tenure->schedule, most, consumer->plan.checks, &worker->run);
    ac_engine_offer_work(consumer);
}

static void end_run(ac_worker *worker) {
    ac_consumer *consumer = worker->consumer;
    ac_tenure *tenure = worker->tenure;
    ac_urgency before = ac_schedule_urgency(tenure->schedule);
    ac_schedule_settle(tenure->schedule, &worker->run);
    consumer->stats.running--;
    bool has_room = consumer->backed_up && ac_schedule_room(tenure->schedule).count;
    if (has_room)
        consumer->backed_up = false;
    ac_urgency urgency = ac_schedule_urgency(tenure->schedule);
    bool out_of_work = urgency == AC_CHANGES_URGENT && !ac_schedule_is_ready(tenure->schedule);
    if (has_room || tenure->ending || urgency != before || out_of_work)
        ac_engine_ring(consumer);
    worker->tenure = NULL;
    ac_engine_leave_tenure(tenure);
}

void *ac_worker_run(void *argument) {
    ac_worker *worker = argument;
    ac_consumer *consumer = worker->consumer;
    pthread_mutex_lock(&consumer->mutex);
    while (!consumer->closed) {
        if (!ac_engine_has_work(consumer)) {
            pthread_cond_wait(&consumer->work, &consumer->mutex);
            continue;
        }
        begin_run(worker);
        pthread_mutex_unlock(&consumer->mutex);
        ac_error error;
        pause_after(worker, make_run(worker, &error), &error);
        pthread_mutex_lock(&consumer->mutex);
        end_run(worker);
    }
    pthread_mutex_unlock(&consumer->mutex);
    ac_items_drop(&worker->run);
    return NULL;
}
