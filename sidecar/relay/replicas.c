#include "relay/replicas.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "pg/connect.h"
#include "pg/query.h"
#include "pg/value.h"

enum { MAX_REPLICAS = 32, MAX_PAUSE_MS = 20 };

struct replicas {
    const config *settings;
    PGconn *conns[MAX_REPLICAS];
};

replicas *replicas_new(const sidecar *owner) {
    replicas *self = ac_alloc(1, sizeof *self);
    self->settings = owner->settings;
    return self;
}

void replicas_free(replicas *self) {
    if (!self)
        return;
    for (size_t i = 0; i < MAX_REPLICAS; i++)
        PQfinish(self->conns[i]);
    free(self);
}

static ac_status await_one(const ac_database *replica, PGconn **conn, const char *token, int64_t deadline_ms,
                           ac_error *error) {
    AC_TRY(ac_pg_reconnect(replica, AC_PG_ANY_SERVER, "aftercommit relay", conn, error));
    for (int pause_ms = 1;; pause_ms = AC_MIN(2 * pause_ms, MAX_PAUSE_MS)) {
        PGresult *rows;
        AC_TRY(ac_pg_run(*conn, AC_PG_SQL("select aftercommit.visible($1)", AC_PG_TEXT(token)),
                         deadline_ms + 1000, &rows, error));
        bool visible = ac_pg_bool(rows, 0, 0);
        PQclear(rows);
        if (visible)
            return AC_OK;
        if (!ac_left_ms(deadline_ms))
            return ac_fail(error, AC_RETRY, "%s:%s does not have the batch yet", PQhost(*conn),
                           PQport(*conn));
        poll(NULL, 0, pause_ms);
    }
}

ac_status replicas_await(replicas *self, const char *token, ac_error *error) {
    char *urls;
    AC_TRY(ac_secret_read(self->settings->replica_urls, &urls, error));
    int64_t deadline_ms = ac_now_ms() + self->settings->relay_timeout_ms;
    ac_status status = AC_OK;
    size_t count = 0;
    for (char *rest = urls, *url; status == AC_OK && (url = strsep(&rest, " \t\r\n"));) {
        ac_database replica = {.url.value = url, .password = self->settings->database_password};
        if (*url && count == MAX_REPLICAS)
            status = ac_fail(error, AC_FATAL, "there may be at most %d", MAX_REPLICAS);
        else if (*url)
            status = await_one(&replica, &self->conns[count++], token, deadline_ms, error);
    }
    free(urls);
    return status == AC_OK ? AC_OK : ac_wrap(error, "waiting for replica %zu of relay.replicas", count);
}
