#include "consumer/claim.h"

#include <string.h>

#include "base/clock.h"
#include "consumer/columns.h"
#include "pg/value.h"

/* PostgreSQL reports this setting by itself, so its end shows that of the transaction without a query. */
#define SHARED_NAME "aftercommit shared transaction"

#define OWNER_VALUES(worker)                                                                                 \
    AC_PG_INT((worker)->tenure->subscription), AC_PG_INT((worker)->tenure->epoch), AC_PG_INT((worker)->step)

static bool is_stored(const ac_item *item) {
    return item->stored;
}

/* An event that only Kafka has was counted by the keeper, which moved started_offset past it. */
static bool queue_count(const ac_worker *worker, PGconn *conn, const ac_items *items) {
    bool any = false;
    for (size_t i = 0; i < items->count; i++)
        any |= items->at[i]->stored;
    if (!any)
        return false;
    ac_pg_queue(conn, AC_PG_PLAIN("begin isolation level read committed"));
    ac_columns_queue(
        conn, AC_PG_SQL("select aftercommit.inbox_count($1, $2, $3, $4, $5, $6, $7)", OWNER_VALUES(worker)),
        AC_COLUMNS(AC_IDENTITY_COLUMNS, AC_COLUMN_THIS_ATTEMPT, AC_COLUMN_INTERRUPTIONS), items, is_stored);
    ac_pg_queue(conn, AC_PG_PLAIN("commit"));
    return true;
}

ac_status ac_claim_count(const ac_worker *worker, PGconn *conn, const ac_items *items, ac_error *error) {
    if (!queue_count(worker, conn, items))
        return AC_OK;
    int64_t deadline_ms = ac_now_ms() + AC_INBOX_TIMEOUT_MS;
    ac_pg_sync(conn);
    ac_status status = ac_pg_next_transaction(conn, deadline_ms, NULL, error);
    ac_pg_finish(conn, deadline_ms);
    return status == AC_OK ? AC_OK : ac_wrap(error, "could not count an attempt");
}

static void drop_duplicates(ac_items *items, const PGresult *places) {
    for (int row = 0; row < PQntuples(places); row++)
        items->at[ac_pg_int(places, row, 0) - 1]->fate = AC_FATE_DUPLICATE;
    size_t kept = 0;
    for (size_t i = 0; i < items->count; i++)
        if (items->at[i]->fate == AC_FATE_OPEN)
            items->at[kept++] = items->at[i];
    items->count = kept;
}

ac_status ac_claim_begin(const ac_worker *worker, PGconn *conn, ac_items *items, unsigned flags,
                         ac_error *error) {
    int64_t deadline_ms = ac_now_ms() + AC_INBOX_TIMEOUT_MS;
    bool counting = (flags & AC_CLAIM_COUNTED) && queue_count(worker, conn, items);
    ac_pg_queue(conn, AC_PG_PLAIN("begin"));
    ac_columns_queue(
        conn,
        AC_PG_SQL("select aftercommit.inbox_claim($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
                  OWNER_VALUES(worker), AC_PG_INT(worker->consumer->plan.options.timeout_ms),
                  AC_PG_INT(flags & AC_CLAIM_SHARED ? AC_STUCK_MS : 0), AC_PG_INT(AC_CLAIM_LOCK_MS)),
        AC_COLUMNS(AC_PLACE_COLUMNS, AC_COLUMN_THIS_ATTEMPT, AC_COLUMN_REPLAY), items, NULL);
    /* A handler's own COMMIT would mark events as handled that it has not seen. This makes it fail. */
    ac_pg_queue(
        conn, AC_PG_PLAIN("declare aftercommit_guard cursor with hold for select aftercommit.inbox_guard()"));
    if (flags & AC_CLAIM_SHARED)
        ac_pg_queue(conn, AC_PG_PLAIN("set local application_name = '" SHARED_NAME "'"));
    ac_pg_sync(conn);

    PGresult *duplicates = NULL;
    ac_status status = counting ? ac_pg_next_transaction(conn, deadline_ms, NULL, error) : AC_OK;
    if (status == AC_OK)
        status = ac_pg_next_transaction(conn, deadline_ms, &duplicates, error);
    ac_pg_finish(conn, deadline_ms);
    drop_duplicates(items, duplicates);
    PQclear(duplicates);
    return status == AC_OK ? AC_OK : ac_wrap(error, "could not claim an event");
}

bool ac_claim_is_still_shared(const PGconn *conn) {
    const char *name = PQparameterStatus(conn, "application_name");
    return name && strcmp(name, SHARED_NAME) == 0;
}

static ac_status unclaim(const ac_worker *worker, PGconn *conn, const ac_items *items, int64_t deadline_ms,
                         ac_error *error) {
    if (!ac_columns_queue(conn,
                          AC_PG_SQL("select aftercommit.inbox_unclaim($1, $2, $3)",
                                    AC_PG_INT(worker->tenure->subscription)),
                          AC_COLUMNS(AC_IDENTITY_COLUMNS), items, NULL))
        return AC_OK;
    ac_pg_sync(conn);
    ac_status status = ac_pg_next(conn, deadline_ms, NULL, error);
    ac_pg_finish(conn, deadline_ms);
    return status;
}

ac_status ac_claim_commit(const ac_worker *worker, PGconn *conn, const ac_items *items, size_t handled,
                          ac_error *error) {
    int64_t deadline_ms = ac_now_ms() + AC_INBOX_TIMEOUT_MS;
    ac_items rest = {.at = items->at + handled, .count = items->count - handled};
    ac_status status = unclaim(worker, conn, &rest, deadline_ms, error);
    /* Closing fails unless this is still the same transaction, and in good health. */
    if (status == AC_OK)
        status = ac_pg_script(conn, "close aftercommit_guard; commit", deadline_ms, error);
    if (status != AC_OK)
        return ac_wrap(error, "could not commit");
    for (size_t i = 0; i < handled; i++)
        items->at[i]->fate = AC_FATE_COMMITTED;
    return AC_OK;
}

void ac_claim_abort(PGconn *conn) {
    ac_error ignored;
    if (PQtransactionStatus(conn) != PQTRANS_IDLE &&
        ac_pg_script(conn, "rollback", ac_now_ms() + AC_INBOX_TIMEOUT_MS, &ignored) != AC_OK)
        ac_pg_abandon(conn);
}
