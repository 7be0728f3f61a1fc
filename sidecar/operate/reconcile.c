/* The query runs once to list the rows that are due, and again for each chunk of them, in the transaction
 * that emits: so no snapshot stays open, and a row that was mended meanwhile gets no event. */
#include "operate/reconcile.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "operate/json.h"
#include "operate/pace.h"
#include "operate/reconcile_query.h"

#define ROW(type, member, name, ...)                                                                         \
    {.key = (name),                                                                                          \
     .kind = SETTING_##type,                                                                                 \
     .offset = offsetof(reconcile_settings, member),                                                         \
     .help = __VA_ARGS__}

static const setting rows[] = {
    ROW(TEXT, query, "query", "A SELECT for the rows that need an event, with a column `key`.",
        .required = true),
    ROW(TEXT, topic, "topic", "The events' topic. By default the query's column `topic`."),
    ROW(TEXT, type, "type", "The events' type. By default the query's column `type`."),
    ROW(DURATION, every_ms, "every", "How often one of the sidecars runs it. By default never."),
    ROW(DURATION, again_after_ms, "again_after",
        "Emit again for a row that is still found this long after its event. By default never."),
    ROW(INT, per_second, "rate", "The most events per second.", .fallback = "500", .min = 1, .max = 10000000),
    ROW(DURATION, timeout_ms, "timeout", "How long the query may run.", .fallback = "5m", .min = 100),
};
const setting_group reconciles_group = {rows, AC_COUNT(rows), sizeof(reconcile_settings)};

enum { SLOW_CHUNK_MS = 250, MAX_CHUNK = 10000 };

typedef struct {
    const reconcile_settings *settings;
    json_t *run;
    PGresult *columns;
    json_t *chunk;
    json_t *outcome; /* Of the last chunk. */
    int64_t seen;
    int64_t emitted;
    int64_t refused;
} reconciliation;

static ac_status list_rows(session *self, reconciliation *work, json_t **answer, ac_error *error) {
    const reconcile_settings *settings = work->settings;
    char *sql = reconcile_probe_sql(settings);
    ac_status status = session_run(self, AC_PG_PLAIN(sql), &work->columns, error);
    free(sql);
    if (status != AC_OK)
        return ac_wrap(error, "could not run the query");
    AC_TRY(reconcile_check_columns(settings, work->columns, error));
    session_report(self, -1, -1, "the query");
    sql = reconcile_list_sql(settings, work->columns);
    status =
        session_ask(self,
                    AC_PG_SQL(sql, AC_PG_TEXT(settings->name), AC_PG_TEXT(json_text_at(work->run, "job")),
                              AC_PG_TEXT(json_text_at(work->run, "cutoff")), AC_PG_BOOL(self->dry_run)),
                    answer, error);
    free(sql);
    return status == AC_OK ? AC_OK : ac_wrap(error, "could not run the query");
}

static ac_status emit_chunk(session *self, reconciliation *work, const char *sql, int64_t size,
                            ac_error *error) {
    const char *job = json_text_at(work->run, "job");
    int64_t after = json_int_at(work->chunk, "last");
    AC_TRY(session_ask(self,
                       AC_PG_SQL("select aftercommit.op_reconcile_next($1, $2, $3)", AC_PG_TEXT(job),
                                 AC_PG_INT(after), AC_PG_INT(size)),
                       &work->chunk, error));
    if (!json_at(work->chunk, "last"))
        return ac_fail(error, AC_RETRY, "the database has lost the list of rows; run it again");
    AC_TRY(session_ask(self,
                       AC_PG_SQL(sql, AC_PG_TEXT(work->emitted ? NULL : self->actor),
                                 AC_PG_TEXT(work->settings->name), AC_PG_TEXT(job), AC_PG_INT(after),
                                 AC_PG_INT(json_int_at(work->chunk, "last")),
                                 AC_PG_TEXT(json_text_at(work->run, "cutoff")),
                                 AC_PG_TEXT(json_text_at(work->chunk, "row_ids")),
                                 AC_PG_TEXT(work->settings->topic), AC_PG_TEXT(work->settings->type)),
                       &work->outcome, error));
    work->seen += json_int_at(work->chunk, "count");
    work->emitted += json_int_at(work->outcome, "emitted");
    work->refused += json_int_at(work->outcome, "refused");
    return AC_OK;
}

static ac_status emit_rows(session *self, reconciliation *work, json_t *answer, ac_error *error) {
    pace speed = {.per_second = work->settings->per_second, .total = json_int_at(answer, "due")};
    char *sql = reconcile_emit_sql(work->settings, work->columns);
    ac_status status = AC_OK;
    for (int64_t stretch = 1; status == AC_OK && work->seen < speed.total;) {
        int64_t size = pace_chunk(&speed) * stretch;
        int64_t began_ms = ac_now_ms();
        if ((status = emit_chunk(self, work, sql, size, error)) != AC_OK)
            break;
        /* A query that no index narrows to a chunk is read whole each time, so it gets fewer, larger chunks.
         */
        bool slow = ac_now_ms() - began_ms > SLOW_CHUNK_MS + size / 10;
        if (slow && 2 * size <= AC_MIN(MAX_CHUNK, 10 * speed.per_second))
            stretch *= 2;
        if (json_at(work->outcome, "cause") && !json_at(answer, "cause"))
            json_object_set(answer, "cause", json_at(work->outcome, "cause"));
        status = pace_rest(&speed, self, json_int_at(work->outcome, "emitted"), work->seen, error);
    }
    free(sql);
    return status;
}

static void sum_up(const session *self, const reconciliation *work, json_t *answer) {
    int64_t unnamed = json_int_at(answer, "unnamed");
    if (unnamed && !json_at(answer, "cause"))
        json_object_set_new(answer, "cause",
                            json_string("a row's key or row_id is null, or over 1000 bytes"));
    json_object_del(answer, "unnamed");
    json_object_set_new(answer, "name", json_string(work->settings->name));
    json_object_set_new(answer, "dry_run", json_boolean(self->dry_run));
    json_object_set_new(answer, "emitted", json_integer(work->emitted));
    json_object_set_new(answer, "refused", json_integer(work->refused + unnamed));
    json_object_set_new(answer, "settled", json_integer(work->seen - work->emitted - work->refused));
}

/* Only a scheduled reconcile counts as failed: whoever runs another sees the error.
 * If this fails too, a scheduled run counts as dead after a while, and its list expires. */
static void record_end(session *self, const reconciliation *work, bool failed) {
    ac_error error;
    if (session_run(self,
                    AC_PG_SQL("select aftercommit.op_reconcile_end($1, $2, $3)",
                              AC_PG_TEXT(work->settings->name), AC_PG_TEXT(json_text_at(work->run, "job")),
                              AC_PG_BOOL(failed)),
                    NULL, &error) != AC_OK)
        ac_log_error(AC_LOG_DEBUG, &error);
}

ac_status operate_reconcile(session *self, const reconcile_settings *settings, json_t **answer,
                            ac_error *error) {
    reconciliation work = {.settings = settings};
    ac_pg_value again_after = settings->again            ? AC_PG_INT(0)
                              : settings->again_after_ms ? AC_PG_INT(settings->again_after_ms)
                                                         : AC_PG_TEXT(NULL);
    self->timeout_ms = settings->timeout_ms;
    ac_status status = session_ask(self,
                                   AC_PG_SQL("select aftercommit.op_reconcile_begin($1, $2, $3, $4)",
                                             AC_PG_TEXT(settings->name), AC_PG_TEXT(settings->topic),
                                             again_after, AC_PG_BOOL(self->dry_run)),
                                   &work.run, error);
    if (status == AC_OK)
        status = list_rows(self, &work, answer, error);
    if (status == AC_OK && !self->dry_run)
        status = emit_rows(self, &work, *answer, error);
    if (status == AC_OK)
        sum_up(self, &work, *answer);
    if (!self->dry_run)
        record_end(self, &work, settings->every_ms && (status != AC_OK || json_int_at(*answer, "refused")));
    json_decref(work.run);
    json_decref(work.chunk);
    json_decref(work.outcome);
    PQclear(work.columns);
    return status;
}
