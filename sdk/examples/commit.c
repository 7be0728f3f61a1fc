/* Commits a row and its event through the sidecar: example-commit ORDER_ID
 * It needs: create table orders (id text primary key) */
#include <aftercommit.h>
#include <stdio.h>

int main(int argc, char **argv) {
    const char *id = argc > 1 ? argv[1] : "42";
    ac_statement insert = {.sql = "insert into orders (id) values ($1)", AC_PARAMS(AC_TEXT(id))};
    ac_new_event created = {.topic = "orders", .key = id, .type = "order.created", .json = "{}"};
    ac_work work = {.statements = &insert, .statement_count = 1, .events = &created, .event_count = 1};

    ac_client *client = NULL;
    ac_error error;
    bool failed = ac_connect(NULL, 10000, &client, &error) || ac_commit(client, &work, NULL, NULL, &error);
    if (failed)
        fprintf(stderr, "%s\n%s\n", error.message, error.hint);
    ac_client_free(client);
    return failed;
}
