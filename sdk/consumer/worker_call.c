/* Calling the three kinds of handler. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "consumer/claim.h"
#include "consumer/worker.h"

/* No further call joins a transaction this old, so that it does not sit on its locks. */
enum { SHARING_US = 100000 };

/* A handler can break its connection, but if a new one fails too, then it was the database. */
static bool is_outage(const ac_worker *worker, PGconn *txn) {
    if (!txn || PQstatus(txn) == CONNECTION_OK)
        return false;
    PGconn *probe;
    ac_error error;
    ac_status status = ac_pg_connect(&worker->consumer->plan.options.database, AC_PG_PRIMARY,
                                     "aftercommit handler", &probe, &error);
    PQfinish(probe);
    return status != AC_OK;
}

static void fail(ac_worker *worker, ac_item *item, ac_verdict verdict, PGconn *txn) {
    if (verdict == AC_CANCELLED || worker->cancelled || is_outage(worker, txn))
        item->attempt.verdict = AC_CANCELLED;
    else
        ac_policy_fail(&worker->consumer->plan.options, item, verdict);
}

static void fail_because(ac_worker *worker, ac_item *item, const ac_error *error, PGconn *txn) {
    ac_item_set_reason(item, error->message);
    fail(worker, item, AC_TRY_AGAIN, txn);
}

/* The handler may have been content with a transaction that cannot commit. Only the first line of the
 * server's message is kept, because the others quote rows. */
static void fail_in(ac_worker *worker, ac_item *item, ac_verdict verdict, PGconn *txn) {
    if (!item->attempt.reason && PQtransactionStatus(txn) != PQTRANS_INTRANS) {
        const char *message =
            *PQerrorMessage(txn) ? PQerrorMessage(txn) : "the handler ended or broke its transaction";
        char *line = ac_copy(message, strcspn(message, "\n"));
        ac_item_set_reason(item, line);
        free(line);
    }
    fail(worker, item, verdict, txn);
}

static bool went_well(ac_verdict verdict, PGconn *txn) {
    return verdict == AC_DONE && PQtransactionStatus(txn) == PQTRANS_INTRANS;
}

/* Nothing says which of them is at fault. */
static void halve(const ac_items *items, size_t count) {
    for (size_t i = 0; i < count; i++)
        items->at[i]->share = AC_MAX(count / 2, 1);
}

static void commit(ac_worker *worker, PGconn *txn, const ac_items *items, size_t handled) {
    ac_error error;
    if (ac_claim_commit(worker, txn, items, handled, &error) == AC_OK)
        return;
    if (items->count == 1)
        fail_because(worker, items->at[0], &error, txn);
    else
        halve(items, handled);
}

/* An SQL error in a shared transaction may be the others' doing, so it only counts if it happens again alone.
 */
static void retry_unshared(ac_worker *worker, ac_item *item, size_t shared_by, int64_t call_us) {
    item->share = 1;
    if (call_us < AC_CLAIM_LOCK_MS * 1000)
        return;
    pthread_mutex_lock(&worker->consumer->mutex);
    ac_pace_conflict(&worker->consumer->pace, shared_by, ac_now_ms());
    pthread_mutex_unlock(&worker->consumer->mutex);
}

/* Returns how many were handled, or 0 if the transaction has to be rolled back. */
static size_t call_each(ac_worker *worker, PGconn *txn, const ac_items *items, bool shared) {
    const ac_consumer_options *options = &worker->consumer->plan.options;
    int64_t first_us = ac_now_us();
    for (size_t i = 0; i < items->count; i++) {
        int64_t began_us = ac_now_us();
        if (i && (began_us - first_us > SHARING_US || worker->tenure->ending))
            return i;
        ac_item *item = items->at[i];
        ac_worker_enter(worker, item, shared);
        ac_verdict verdict = options->handler(item->event, txn, options->context);
        bool whole = ac_worker_leave(worker) && (!shared || ac_claim_is_still_shared(txn));
        if (whole && went_well(verdict, txn))
            continue;
        if (shared && (!whole || PQtransactionStatus(txn) != PQTRANS_INTRANS))
            retry_unshared(worker, item, items->count, ac_now_us() - began_us);
        else
            fail_in(worker, item, verdict, txn);
        return 0;
    }
    return items->count;
}

static size_t call_batch(ac_worker *worker, PGconn *txn, const ac_items *items) {
    const ac_consumer_options *options = &worker->consumer->plan.options;
    ac_event *events = ac_alloc(items->count, sizeof *events);
    for (size_t i = 0; i < items->count; i++)
        events[i] = *items->at[i]->event;
    ac_worker_enter(worker, items->at[0], false);
    ac_verdict verdict = options->batch_handler(events, items->count, txn, options->context);
    ac_worker_leave(worker);
    free(events);

    size_t blamed = 0;
    for (size_t i = 0; i < items->count; i++) {
        if (items->at[i]->attempt.blamed) {
            fail_in(worker, items->at[i], items->at[i]->attempt.verdict, txn);
            blamed++;
        }
    }
    if (!blamed && went_well(verdict, txn))
        return items->count;
    if (!blamed && (items->count == 1 || verdict == AC_CANCELLED))
        fail_in(worker, items->at[0], verdict, txn);
    else if (!blamed)
        halve(items, items->count);
    return 0;
}

static void measure(ac_consumer *consumer, size_t calls, int64_t calls_us, int64_t whole_us) {
    pthread_mutex_lock(&consumer->mutex);
    ac_pace_measure(&consumer->pace, calls, calls_us, whole_us - calls_us);
    pthread_mutex_unlock(&consumer->mutex);
}

static ac_status take_connection(ac_worker *worker, PGconn **conn, ac_error *error) {
    AC_TRY(ac_pg_pool_take(worker->consumer->pool, ac_now_ms() + AC_INBOX_TIMEOUT_MS, conn, error));
    ac_worker_use(worker, *conn);
    return AC_OK;
}

static void give_connection(ac_worker *worker, PGconn *conn) {
    ac_worker_use(worker, NULL);
    ac_pg_pool_give(worker->consumer->pool, conn);
}

ac_status ac_worker_call_in_transaction(ac_worker *worker, ac_items *open, ac_error *error) {
    bool batch = worker->consumer->plan.options.batch_handler != NULL;
    bool shared = !batch && open->count > 1;
    size_t claimed = open->count;
    PGconn *txn;
    AC_TRY(take_connection(worker, &txn, error));
    int64_t began_us = ac_now_us();
    ac_status status =
        ac_claim_begin(worker, txn, open, AC_CLAIM_COUNTED | (shared ? AC_CLAIM_SHARED : 0), error);
    if (status != AC_OK && strcmp(error->sqlstate, "55P03") == 0)
        halve(open, claimed);
    /* Alone in a transaction that was made for sharing, a call would be cut short by its timeouts. */
    if (status == AC_OK && open->count && !(shared && open->count == 1)) {
        int64_t called_us = ac_now_us();
        size_t handled = batch ? call_batch(worker, txn, open) : call_each(worker, txn, open, shared);
        int64_t calls_us = ac_now_us() - called_us;
        if (handled) {
            commit(worker, txn, open, handled);
            measure(worker->consumer, handled, calls_us, ac_now_us() - began_us);
        }
    }
    ac_claim_abort(txn);
    give_connection(worker, txn);
    return status;
}

static ac_status count_attempt(ac_worker *worker, const ac_items *open, ac_error *error) {
    if (!open->at[0]->stored)
        return AC_OK;
    PGconn *conn;
    AC_TRY(take_connection(worker, &conn, error));
    ac_status status = ac_claim_count(worker, conn, open, error);
    ac_claim_abort(conn);
    give_connection(worker, conn);
    return status;
}

static ac_status record_with_work(ac_worker *worker, ac_items *open, const ac_hosted_work *work,
                                  ac_error *error) {
    ac_item *item = open->at[0];
    PGconn *txn = NULL;
    ac_status status = take_connection(worker, &txn, error);
    if (status == AC_OK)
        status = ac_claim_begin(worker, txn, open, 0, error);
    ac_error outcome = status == AC_OK ? (ac_error){0} : *error;
    bool applying = status == AC_OK && open->count;
    if (applying) {
        ac_status applied = work->apply ? work->apply(work->context, txn, &outcome) : AC_OK;
        if (applied == AC_OK && ac_claim_commit(worker, txn, open, 1, &outcome) == AC_OK)
            outcome = (ac_error){0};
        else
            fail_because(worker, item, &outcome, txn);
    }
    if (txn)
        ac_claim_abort(txn);
    if (work->finish)
        work->finish(work->context, applying && work->apply ? txn : NULL, &outcome);
    give_connection(worker, txn);
    return status;
}

ac_status ac_worker_call_hosted(ac_worker *worker, ac_items *open, ac_error *error) {
    AC_TRY(count_attempt(worker, open, error));
    ac_item *item = open->at[0];
    ac_hosted_work work = {0};
    ac_worker_enter(worker, item, false);
    ac_verdict verdict = worker->consumer->hosted(item->event, &work, worker->consumer->plan.options.context);
    ac_worker_leave(worker);
    if (verdict == AC_DONE && (work.apply || work.finish))
        return record_with_work(worker, open, &work, error);
    if (verdict == AC_DONE) {
        item->fate = AC_FATE_DONE;
        return AC_OK;
    }
    fail(worker, item, verdict, NULL);
    if (work.finish) {
        ac_fail(error, AC_RETRY, "the event is not done");
        work.finish(work.context, NULL, error);
    }
    return AC_OK;
}
