/* The janitor: work that no event has to wait for. Any consumer of a subscription may do it. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "consumer/columns.h"
#include "consumer/dead_letter.h"
#include "consumer/engine.h"
#include "pg/value.h"

enum { LOOK_EVERY_MS = 2000, CLEAN_EVERY_MS = 60000, CLEAN_ROWS = 5000, BETWEEN_LOTS_MS = 10 };

typedef struct {
    ac_consumer *consumer;
    PGconn *conn;
    int64_t clean_ms;
    bool more;
} janitor;

static ac_status transact(janitor *self, const ac_pg_statement *statement, PGresult **rows, ac_error *error) {
    return ac_pg_transact(self->conn, statement, ac_now_ms() + AC_INBOX_TIMEOUT_MS, rows, error);
}

static ac_status publish(janitor *self, const PGresult *rows, ac_error *error) {
    enum { ID = AC_PARKED_EVENT_WIDTH, REASON };
    const ac_consumer_options *options = &self->consumer->plan.options;
    int count = PQntuples(rows);
    ac_dead_letter *letters = ac_alloc(count, sizeof *letters);
    for (int i = 0; i < count; i++)
        letters[i] =
            (ac_dead_letter){.event = ac_columns_read_event(rows, i), .reason = ac_pg_text(rows, i, REASON)};
    ac_dead_letters_publish(options, letters, count);

    ac_pg_array ids = {.type = AC_PG_INT8};
    ac_pg_array errors = {.type = AC_PG_TEXT_TYPE};
    const ac_error *failure = NULL;
    for (int i = 0; i < count; i++) {
        bool sent = letters[i].outcome.status == AC_OK;
        failure = sent ? failure : &letters[i].outcome;
        ac_pg_array_add_int(&ids, ac_pg_int(rows, i, ID));
        ac_pg_array_add(&errors, ac_text_bytes(sent ? NULL : letters[i].outcome.message));
        ac_event_free(letters[i].event);
    }
    if (failure) {
        ac_error named = *failure;
        ac_wrap(&named, "subscription \"%s\" keeps a dead letter for later", options->name);
        ac_log_error(AC_LOG_WARNING, &named);
    }
    self->more |= !failure;
    ac_status status = transact(self,
                                AC_PG_SQL("select aftercommit.inbox_settle_dead_letters($1, $2, $3)",
                                          AC_PG_TEXT(options->name), AC_PG_BYTES(ac_pg_array_bytes(&ids)),
                                          AC_PG_BYTES(ac_pg_array_bytes(&errors))),
                                NULL, error);
    ac_buffer_free(&ids.buffer);
    ac_buffer_free(&errors.buffer);
    free(letters);
    return status;
}

static ac_status send_dead_letters(janitor *self, ac_error *error) {
    PGresult *rows;
    ac_status status =
        transact(self,
                 AC_PG_BINARY_SQL("select " AC_PARKED_EVENT_SQL ", k.id, k.error "
                                  "from aftercommit.inbox_take_dead_letters($1) k " AC_PARKED_EVENT_JOIN,
                                  AC_PG_TEXT(self->consumer->plan.options.name)),
                 &rows, error);
    if (status == AC_OK && PQntuples(rows))
        status = publish(self, rows, error);
    PQclear(rows);
    return status == AC_OK ? AC_OK : ac_wrap(error, "could not send dead letters");
}

static ac_status clean(janitor *self, ac_error *error) {
    const ac_consumer_options *options = &self->consumer->plan.options;
    PGresult *rows;
    if (transact(self,
                 AC_PG_SQL("select aftercommit.inbox_clean($1, $2, $3)", AC_PG_TEXT(options->name),
                           AC_PG_INT(options->claim_retention_ms), AC_PG_INT(CLEAN_ROWS)),
                 &rows, error) != AC_OK)
        return ac_wrap(error, "could not delete old claims");
    if (ac_pg_bool(rows, 0, 0))
        self->more = true;
    else
        self->clean_ms = ac_now_ms() + AC_MIN(CLEAN_EVERY_MS, options->claim_retention_ms);
    PQclear(rows);
    return AC_OK;
}

static ac_status make_round(janitor *self, ac_error *error) {
    const ac_consumer_options *options = &self->consumer->plan.options;
    AC_TRY(ac_pg_reconnect(&options->database, AC_PG_PRIMARY, "aftercommit consumer", &self->conn, error));
    if (!options->no_dead_letters)
        AC_TRY(send_dead_letters(self, error));
    return ac_now_ms() >= self->clean_ms ? clean(self, error) : AC_OK;
}

void *ac_janitor_run(void *argument) {
    janitor self = {.consumer = argument};
    while (ac_bell_wait(&self.consumer->janitor_bell, self.more ? BETWEEN_LOTS_MS : LOOK_EVERY_MS)) {
        self.more = false;
        /* With partitions, the keeper has found both the schema and Kafka in order. */
        if (!ac_consumer_get_stats(self.consumer).partitions)
            continue;
        ac_error error;
        ac_engine_trouble(self.consumer, AC_TROUBLE_JANITOR,
                          make_round(&self, &error) == AC_OK ? NULL : &error);
    }
    PQfinish(self.conn);
    return NULL;
}
