/* Emits an event in a transaction on the service's own connection: example-emit ORDER_ID
 * It needs: create table orders (id text primary key) */
#include <aftercommit.h>
#include <stdio.h>
#include <stdlib.h>

static bool run(PGconn *conn, const char *sql, const char *value) {
    PGresult *result = PQexecParams(conn, sql, value != NULL, NULL, &value, NULL, NULL, 0);
    bool done = PQresultStatus(result) == PGRES_COMMAND_OK;
    PQclear(result);
    return done;
}

int main(int argc, char **argv) {
    const char *id = argc > 1 ? argv[1] : "42";
    const char *url = getenv("AFTERCOMMIT_DATABASE_URL");
    PGconn *conn = PQconnectdb(url ? url : "");
    ac_new_event created = {.topic = "orders", .key = id, .type = "order.created", .json = "{}"};
    ac_error error = {0};
    bool done = run(conn, "begin", NULL) && run(conn, "insert into orders (id) values ($1)", id) &&
                ac_emit(conn, &created, NULL, &error) == AC_OK && run(conn, "commit", NULL);
    if (!done)
        fprintf(stderr, "%s\n", error.status ? error.message : PQerrorMessage(conn));
    PQfinish(conn);
    return !done;
}
