/* A complete consumer. It needs: create table shipments (order_id text) */
#include <aftercommit.h>
#include <stdio.h>
#include <stdlib.h>

static ac_verdict ship(const ac_event *event, PGconn *txn, void *context) {
    (void)context;
    const char *order_id = event->key.data;
    PGresult *result =
        PQexecParams(txn, "insert into shipments values ($1)", 1, NULL, &order_id, NULL, NULL, 0);
    bool done = PQresultStatus(result) == PGRES_COMMAND_OK;
    PQclear(result);
    return done ? AC_DONE : AC_TRY_AGAIN;
}

int main(void) {
    ac_consumer_options options = {.name = "shipping",
                                   .topics = "orders",
                                   .types = "order.created",
                                   .database.url.value = getenv("AFTERCOMMIT_DATABASE_URL"),
                                   .kafka.brokers = getenv("AFTERCOMMIT_KAFKA_BROKERS"),
                                   .handler = ship};
    ac_consumer *consumer;
    ac_error error;
    bool failed = ac_consumer_new(&options, &consumer, &error) || ac_consumer_run(consumer, &error);
    if (failed)
        fprintf(stderr, "%s\n%s\n", error.message, error.hint);
    ac_consumer_free(consumer);
    return failed;
}
