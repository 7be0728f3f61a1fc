/* bench-consumer record|batch TOPIC NAME [WORKERS [SLEEP_MS [BATCH_SIZE]]]
 *
 * Inserts each event into effect (event_id text, payload text), until SIGTERM. */
#include <aftercommit.h>
#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_TYPE = 25 };

static ac_consumer *consumer;
static int sleep_ms;

static ac_verdict insert(PGconn *txn, const char *sql, const char *const *values, const int *sizes) {
    PGresult *result = PQexecParams(txn, sql, 2, NULL, values, sizes, (int[]){1, 1}, 0);
    bool done = PQresultStatus(result) == PGRES_COMMAND_OK;
    PQclear(result);
    return done ? AC_DONE : AC_TRY_AGAIN;
}

static ac_verdict insert_one(const ac_event *event, PGconn *txn, void *) {
    if (sleep_ms)
        poll(NULL, 0, sleep_ms);
    return insert(txn, "insert into effect (event_id, payload) values ($1, $2)",
                  (const char *[]){event->id, event->payload.data},
                  (int[]){(int)strlen(event->id), (int)event->payload.size});
}

static void put_number(FILE *array, size_t number) {
    fwrite(&(uint32_t){htonl((uint32_t)number)}, 4, 1, array);
}

/* A text[] in PostgreSQL's binary format. */
static char *make_array(const ac_event *events, size_t count, bool payloads, int *size) {
    char *bytes;
    size_t length;
    FILE *array = open_memstream(&bytes, &length);
    const size_t header[] = {1, 0, TEXT_TYPE, count, 1};
    for (size_t i = 0; i < 5; i++)
        put_number(array, header[i]);
    for (size_t i = 0; i < count; i++) {
        ac_bytes value = payloads ? events[i].payload : (ac_bytes){events[i].id, strlen(events[i].id)};
        put_number(array, value.size);
        fwrite(value.data, 1, value.size, array);
    }
    fclose(array);
    *size = (int)length;
    return bytes;
}

static ac_verdict insert_many(const ac_event *events, size_t count, PGconn *txn, void *) {
    int sizes[2];
    char *ids = make_array(events, count, false, &sizes[0]);
    char *payloads = make_array(events, count, true, &sizes[1]);
    ac_verdict verdict =
        insert(txn, "insert into effect (event_id, payload) select * from unnest($1::text[], $2::text[])",
               (const char *[]){ids, payloads}, sizes);
    free(ids);
    free(payloads);
    return verdict;
}

static void print(ac_log_level, const char *message, const char *hint, void *) {
    fprintf(stderr, "%s %s\n", message, hint);
}

static void stop(int) {
    ac_consumer_stop(consumer); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is made for this. */
}

int main(int argc, char **argv) {
    if (argc < 4)
        return fputs("usage: bench-consumer record|batch TOPIC NAME [WORKERS [SLEEP_MS [BATCH_SIZE]]]\n",
                     stderr),
               2;
    ac_set_logger(print, AC_LOG_INFO, NULL);
    sleep_ms = argc > 5 ? (int)strtol(argv[5], NULL, 10) : 0;
    ac_consumer_options options = {.name = argv[3],
                                   .topics = argv[2],
                                   .database.url.value = getenv("AFTERCOMMIT_DATABASE_URL"),
                                   .kafka.brokers = getenv("AFTERCOMMIT_KAFKA_BROKERS"),
                                   .workers = argc > 4 ? (int)strtol(argv[4], NULL, 10) : 0,
                                   .batch_size = argc > 6 ? (int)strtol(argv[6], NULL, 10) : 0};
    if (strcmp(argv[1], "batch") == 0)
        options.batch_handler = insert_many;
    else
        options.handler = insert_one;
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
