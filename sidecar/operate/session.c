#include "operate/session.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "pg/connect.h"

enum { GRACE_MS = 500 };

void session_init(session *self, const config *settings, const char *purpose, int64_t timeout_ms) {
    *self = (session){.settings = settings,
                      .purpose = purpose,
                      .timeout_ms = timeout_ms,
                      .actor = purpose,
                      .bell = AC_BELL_INIT,
                      .socket = -1};
}

static void share_socket(session *self) {
    pthread_mutex_lock(&self->bell.mutex);
    if (self->socket >= 0)
        close(self->socket);
    self->socket = self->conn ? fcntl(PQsocket(self->conn), F_DUPFD_CLOEXEC, 0) : -1;
    pthread_mutex_unlock(&self->bell.mutex);
}

void session_close(session *self) {
    PQfinish(self->conn);
    self->conn = NULL;
    share_socket(self);
}

void session_interrupt(session *self) {
    ac_bell_close(&self->bell);
    pthread_mutex_lock(&self->bell.mutex);
    if (self->socket >= 0)
        shutdown(self->socket, SHUT_RDWR);
    pthread_mutex_unlock(&self->bell.mutex);
}

ac_status session_sleep(session *self, int64_t duration_ms, ac_error *error) {
    return ac_bell_wait(&self->bell, duration_ms) ? AC_OK : ac_fail(error, AC_RETRY, "interrupted");
}

static ac_status ensure_connection(session *self, ac_error *error) {
    AC_TRY(session_sleep(self, 0, error));
    if (ac_pg_is_usable(self->conn))
        return AC_OK;
    session_close(self);
    ac_database database = config_database(self->settings);
    AC_TRY(ac_pg_connect(&database, AC_PG_PRIMARY_READER, self->purpose, &self->conn, error));
    share_socket(self);
    return session_sleep(self, 0, error);
}

static ac_status explain(const session *self, ac_error *error) {
    if (!strstr(error->message, "aftercommit"))
        return error->status;
    if (strcmp(error->sqlstate, "3F000") == 0 || strcmp(error->sqlstate, "42883") == 0)
        return ac_hint(error, "check AFTERCOMMIT_DATABASE_URL; `aftercommit migrate` installs the schema");
    if (strcmp(error->sqlstate, "42501") == 0)
        return ac_hint(error, "`aftercommit migrate --print --role %s` prints the grants",
                       PQuser(self->conn));
    return error->status;
}

ac_status session_run(session *self, const ac_pg_statement *statement, PGresult **rows, ac_error *error) {
    AC_TRY(ensure_connection(self, error));
    /* The server has the same time limit, or a statement that was given up on would run on. */
    int64_t deadline_ms = ac_now_ms() + self->timeout_ms + GRACE_MS;
    ac_pg_queue(self->conn, AC_PG_PLAIN("begin isolation level read committed"));
    ac_pg_queue(self->conn, AC_PG_SQL("select set_config('statement_timeout', $1, true)",
                                      AC_PG_INT(AC_MIN(self->timeout_ms, INT32_MAX))));
    ac_pg_queue(self->conn, statement);
    ac_pg_queue(self->conn, AC_PG_PLAIN("commit"));
    ac_pg_sync(self->conn);
    PGresult *result = NULL;
    ac_status status = AC_OK;
    for (int i = 0; i < 4 && status == AC_OK; i++)
        status = ac_pg_next(self->conn, deadline_ms, i == 2 ? &result : NULL, error);
    ac_pg_finish(self->conn, deadline_ms);
    if (status == AC_OK && rows)
        *rows = result;
    else
        PQclear(result);
    if (status != AC_OK)
        ac_pg_abandon(self->conn); /* Its transaction is still open. */
    return status == AC_OK ? AC_OK : explain(self, error);
}

ac_status session_ask(session *self, const ac_pg_statement *statement, json_t **answer, ac_error *error) {
    PGresult *rows = NULL;
    AC_TRY(session_run(self, statement, &rows, error));
    json_error_t fault = {0};
    json_t *value = PQntuples(rows) == 0 || PQgetisnull(rows, 0, 0)
                        ? json_null()
                        : json_loads(PQgetvalue(rows, 0, 0), JSON_DECODE_ANY, &fault);
    PQclear(rows);
    if (!value)
        return ac_fail(error, AC_FATAL, "could not read the database's answer at byte %d", fault.position);
    json_decref(*answer);
    *answer = value;
    return AC_OK;
}

void session_report(const session *self, int64_t done, int64_t total, const char *waiting_for) {
    if (self->progress)
        self->progress(done, total, waiting_for);
}
