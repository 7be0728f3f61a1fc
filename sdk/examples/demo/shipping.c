/* The demo's shipping service. For each event it looks the transfer order up, and notes whether it was there.
 *
 * By default the engine would retry an event until its order came. This asks for the first answer instead, so
 * that retries cannot hide a miss. */
#include <aftercommit.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static ac_consumer *consumer;

static ac_verdict ship(const ac_event *event, PGconn *txn, void *context) {
    (void)context;
    const char *values[] = {event->key.data, event->answer->presence == AC_PRESENT ? "true" : "false"};
    PGresult *result =
        PQexecParams(txn, "insert into shipping_log values ($1, $2)", 2, NULL, values, NULL, NULL, 0);
    bool done = PQresultStatus(result) == PGRES_COMMAND_OK;
    PQclear(result);
    return done ? AC_DONE : AC_TRY_AGAIN;
}

static void print(ac_log_level level, const char *message, const char *hint, void *context) {
    (void)level;
    (void)context;
    fprintf(stderr, "shipping: %s\n%s%s", message, hint, *hint ? "\n" : "");
}

static void stop(int signal_number) {
    (void)signal_number;
    ac_consumer_stop(consumer); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is made for this. */
}

int main(void) {
    ac_set_logger(print, AC_LOG_INFO, NULL);
    const ac_pair properties[] = {{"fetch.wait.max.ms", "20"}};
    ac_consumer_options options = {
        .name = "shipping",
        .topics = "orders",
        .database.url.value = getenv("AFTERCOMMIT_DATABASE_URL"),
        .kafka = {.brokers = getenv("AFTERCOMMIT_KAFKA_BROKERS"), .properties = {properties, 1}},
        .check = {.entity.table = "transfer_orders", .on_absent = AC_ON_ABSENT_DELIVER},
        .handler = ship,
    };
    ac_error error;
    ac_status status = ac_consumer_new(&options, &consumer, &error);
    if (status == AC_OK) {
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = stop}, NULL);
        status = ac_consumer_run(consumer, &error);
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    }
    if (status != AC_OK)
        print(AC_LOG_ERROR, error.message, error.hint, NULL);
    ac_consumer_free(consumer);
    return status != AC_OK;
}
