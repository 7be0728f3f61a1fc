/* Asking a database. One statement reads the tokens and the rows, so they share a snapshot. */
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "check/answer.h"
#include "check/plan.h"
#include "check/source.h"
#include "pg/query.h"
#include "pg/value.h"

enum { COLUMN_VISIBLE, COLUMN_FOUND, COLUMN_FITS, COLUMN_FIRST_VALUE };

typedef ac_status runner(PGconn *conn, const ac_pg_statement *statement, int64_t deadline_ms, PGresult **rows,
                         ac_error *error);

static ac_status run_read_only(PGconn *conn, const ac_pg_statement *statement, int64_t deadline_ms,
                               PGresult **rows, ac_error *error) {
    ac_pg_queue(conn, AC_PG_PLAIN("begin isolation level read committed read only"));
    ac_pg_queue(conn, statement);
    ac_pg_sync(conn);
    ac_pg_queue(conn, AC_PG_PLAIN("rollback"));
    ac_pg_sync(conn);
    ac_status status = ac_pg_next(conn, deadline_ms, NULL, error);
    if (status == AC_OK)
        status = ac_pg_next(conn, deadline_ms, rows, error);
    ac_pg_finish(conn, deadline_ms);
    return status;
}

static ac_answer read_answer(const PGresult *rows, int row, const ac_check_plan *plan, ac_pairs when) {
    ac_token_standing token = AC_TOKEN_FOREIGN;
    if (!PQgetisnull(rows, row, COLUMN_VISIBLE))
        token = ac_pg_bool(rows, row, COLUMN_VISIBLE) ? AC_TOKEN_REACHED : AC_TOKEN_AHEAD;
    ac_presence presence = ac_presence_of(token, ac_pg_bool(rows, row, COLUMN_FOUND));
    if (presence != AC_PRESENT)
        return (ac_answer){.presence = presence};
    ac_pair columns[AC_PLAN_MAX_NAMES];
    for (size_t i = 0; i < plan->columns.count; i++)
        columns[i] = (ac_pair){plan->columns.items[i], ac_pg_text(rows, row, COLUMN_FIRST_VALUE + (int)i)};
    return ac_answer_present((ac_pairs){columns, plan->columns.count}, when);
}

/* Only a data exception or a domain's constraint is the id's fault. */
static ac_status assign_blame(ac_error *error) {
    bool bad_id = strncmp(error->sqlstate, "22", 2) == 0 || strncmp(error->sqlstate, "23", 2) == 0;
    if (error->status != AC_REJECT || bad_id)
        return error->status;
    error->status = AC_FATAL;
    return ac_hint(error, "names are case-sensitive; the database needs the outbox's schema, and the role "
                          "SELECT on the columns and EXECUTE on aftercommit.visible()");
}

static ac_status run_plan(PGconn *conn, runner *run, const ac_check_plan *plan, const ac_question *question,
                          PGresult **rows, ac_error *error) {
    size_t width = plan->id_columns.count;
    ac_buffer ids[AC_PLAN_MAX_NAMES] = {0};
    ac_pg_array tokens = {.type = AC_PG_TEXT_TYPE};
    ac_status status = ac_check_plan_ids(plan, question->lookups, question->count, ids, error);
    if (status == AC_OK) {
        for (size_t i = 0; i < question->count; i++)
            ac_pg_array_add(&tokens, ac_text_bytes(question->lookups[i].token));
        ac_pg_value values[1 + AC_PLAN_MAX_NAMES] = {AC_PG_BYTES(ac_pg_array_bytes(&tokens))};
        for (size_t i = 0; i < width; i++)
            values[1 + i] = AC_PG_TEXT(ids[i].data);
        ac_pg_statement statement = {.sql = plan->sql.data, .values = values, .count = 1 + width};
        if (run(conn, &statement, ac_now_ms() + question->timeout_ms, rows, error) != AC_OK)
            status = assign_blame(error);
    }
    for (size_t i = 0; i < width; i++)
        ac_buffer_free(&ids[i]);
    ac_buffer_free(&tokens.buffer);
    return status;
}

static ac_status ask(PGconn *conn, runner *run, const ac_question *question, ac_answer *answers,
                     ac_error *error) {
    ac_check_plan *plan;
    AC_TRY(ac_check_plan_new(question->entity, &plan, error));
    PGresult *rows = NULL;
    ac_status status = run_plan(conn, run, plan, question, &rows, error);
    if (status == AC_OK && PQntuples(rows) && !ac_pg_bool(rows, PQntuples(rows) - 1, COLUMN_FITS))
        status =
            ac_fail(error, AC_REJECT, "the answers' columns have more than %d bytes together; ask for fewer",
                    AC_PLAN_MAX_ANSWER_BYTES);
    for (size_t i = 0; status == AC_OK && i < question->count; i++)
        answers[i] = read_answer(rows, (int)i, plan, question->entity->when);
    PQclear(rows);
    ac_check_plan_free(plan);
    return status;
}

ac_status ac_check_ask_connection(void *source, const ac_question *question, ac_answer *answers,
                                  ac_error *error) {
    return ask(source, ac_pg_run, question, answers, error);
}

ac_status ac_check_ask_pool(void *source, const ac_question *question, ac_answer *answers, ac_error *error) {
    PGconn *conn;
    AC_TRY(ac_pg_pool_take(source, ac_now_ms() + question->timeout_ms, &conn, error));
    ac_status status = ask(conn, run_read_only, question, answers, error);
    ac_pg_pool_give(source, conn);
    return status;
}
