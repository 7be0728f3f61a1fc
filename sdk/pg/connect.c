#include "pg/connect.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/text.h"

static void ignore_notice(void *, const char *) {
}

/* A bare @ or / in a password spills the rest of it into the host, the port or the database's name. */
static bool has_spilled(const char *url, const PQconninfoOption *options) {
    bool has_user = false;
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        const char *name = option->keyword;
        const char *value = option->val;
        if (!value || !*value)
            continue;
        has_user |= strcmp(name, "user") == 0; /* libpq lists it before the others. */
        if ((strcmp(name, "host") == 0 && !strchr("/@", *value) && strchr(value, '@')) ||
            (strcmp(name, "port") == 0 && value[strspn(value, "0123456789, ")]) ||
            (strcmp(name, "dbname") == 0 && strchr(value, '@') && strstr(url, "://") &&
             (!has_user || strchr(value, '/'))))
            return true;
    }
    return false;
}

/* libpq's own complaint about a malformed URL quotes it, password and all. */
static ac_status check_url(const char *url, ac_error *error) {
    PQconninfoOption *options = url ? PQconninfoParse(url, NULL) : NULL;
    bool valid = options && !has_spilled(url, options);
    PQconninfoFree(options);
    if (valid)
        return AC_OK;
    ac_fail(error, AC_FATAL, "the database URL is malformed");
    return ac_hint(error, "write postgresql://user:password@host:5432/database, with any of @:/?%% in the "
                          "password percent-encoded");
}

static ac_status open_connection(const char *url, const char *password, ac_pg_target target,
                                 const char *purpose, PGconn **conn, ac_error *error) {
    static const char *const targets[] = {
        [AC_PG_PRIMARY] = "read-write", [AC_PG_PRIMARY_READER] = "primary", [AC_PG_ANY_SERVER] = "any"};
    /* What comes before the URL is a default, and what follows overrides it. */
    const ac_pair settings[] = {
        {"connect_timeout", "5"},
        {"keepalives_idle", "10"},
        {"keepalives_interval", "5"},
        {"keepalives_count", "3"},
        {"tcp_user_timeout", "30000"},
        {"fallback_application_name", purpose},
        {"target_session_attrs", targets[target]},
        {"dbname", url},
        {"password", password},
        {"client_encoding", "UTF8"},
    };
    const char *names[AC_COUNT(settings) + 1] = {0};
    const char *values[AC_COUNT(settings) + 1] = {0};
    for (size_t i = 0; i < AC_COUNT(settings); i++) {
        names[i] = settings[i].name;
        values[i] = settings[i].value;
    }
    PGconn *opened = PQconnectdbParams(names, values, 1);
    if (PQstatus(opened) != CONNECTION_OK || PQsetnonblocking(opened, 1) != 0) {
        ac_fail(error, AC_RETRY, "%s", PQerrorMessage(opened));
        ac_trim(error->message);
        PQfinish(opened);
        return AC_RETRY;
    }
    PQsetNoticeProcessor(opened, ignore_notice, NULL);
    *conn = opened;
    return AC_OK;
}

ac_status ac_pg_connect(const ac_database *database, ac_pg_target target, const char *purpose, PGconn **conn,
                        ac_error *error) {
    char *url = NULL;
    char *password = NULL;
    *conn = NULL;
    ac_status status = ac_secret_read(database->url, &url, error);
    if (status == AC_OK)
        status = ac_secret_read(database->password, &password, error);
    if (status == AC_OK)
        status = check_url(url, error);
    if (status == AC_OK)
        status = open_connection(url, password, target, purpose, conn, error);
    free(url);
    free(password);
    return status == AC_OK ? AC_OK : ac_wrap(error, "could not connect to PostgreSQL");
}

bool ac_pg_is_usable(PGconn *conn) {
    if (PQtransactionStatus(conn) != PQTRANS_IDLE || PQpipelineStatus(conn) != PQ_PIPELINE_OFF)
        return false;
    struct pollfd socket = {.fd = PQsocket(conn), .events = POLLRDHUP};
    return poll(&socket, 1, 0) == 0;
}

ac_status ac_pg_reconnect(const ac_database *database, ac_pg_target target, const char *purpose,
                          PGconn **conn, ac_error *error) {
    if (ac_pg_is_usable(*conn))
        return AC_OK;
    PQfinish(*conn);
    return ac_pg_connect(database, target, purpose, conn, error);
}

void ac_pg_abandon(PGconn *conn) {
    /* Closing then resets the connection. Otherwise a backend that is blocked sending rows keeps its locks.
     */
    setsockopt(PQsocket(conn), SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    shutdown(PQsocket(conn), SHUT_RDWR);
}
