/* The demo's order service: demo-orders prepare, then demo-orders direct|sidecar FIRST_ID COUNT
 *
 * Each transfer order is inserted, checked by something slow, and then takes its stock. Every tenth asks for
 * more than there is, and is rolled back. */
#include <aftercommit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TOPIC "orders"
#define TYPE "transfer_order.created"
#define INSERT "insert into transfer_orders values ($1, 'pallet', $2)"
#define SLOW_CHECK "select pg_sleep(0.03)"
#define TAKE_STOCK "update stock set quantity = quantity - $1 where item = 'pallet' and quantity >= $1"

enum { TIMEOUT_MS = 30000, TAKE_STOCK_INDEX = 2 };

typedef struct {
    char id[16];
    const char *quantity;
    char json[64];
} order;

static order make_order(int id) {
    order made = {.quantity = id % 10 == 5 ? "1000000" : "1"};
    snprintf(made.id, sizeof made.id, "%d", id);
    snprintf(made.json, sizeof made.json, "{\"item\": \"pallet\", \"quantity\": %s}", made.quantity);
    return made;
}

static void die(const char *cause) {
    fprintf(stderr, "orders: %s\n", cause);
    exit(1);
}

/* Returns how many rows it changed. */
static long run(PGconn *conn, const char *sql, int count, const char *const *values) {
    PGresult *result = PQexecParams(conn, sql, count, NULL, values, NULL, NULL, 0);
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK)
        die(PQerrorMessage(conn));
    long rows = strtol(PQcmdTuples(result), NULL, 10);
    PQclear(result);
    return rows;
}

static void check_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context) {
    (void)producer;
    (void)context;
    if (message->err)
        die(rd_kafka_err2str(message->err));
}

static rd_kafka_t *open_producer(void) {
    char cause[256];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_dr_msg_cb(conf, check_delivery);
    rd_kafka_t *producer = NULL;
    if (rd_kafka_conf_set(conf, "bootstrap.servers", getenv("AFTERCOMMIT_KAFKA_BROKERS"), cause,
                          sizeof cause) ||
        !(producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, cause, sizeof cause)))
        die(cause);
    return producer;
}

/* The demo's brokers create a topic that a producer asks about. */
static void create_topic(void) {
    rd_kafka_t *producer = open_producer();
    rd_kafka_topic_t *topic = rd_kafka_topic_new(producer, TOPIC, NULL);
    const rd_kafka_metadata_t *metadata;
    if (rd_kafka_metadata(producer, 0, topic, &metadata, TIMEOUT_MS))
        die("could not reach Kafka");
    rd_kafka_metadata_destroy(metadata);
    rd_kafka_topic_destroy(topic);
    rd_kafka_destroy(producer);
}

/* The bug: the event is on its way while the transaction is still open. */
static void place_directly(int first, int count) {
    const char *url = getenv("AFTERCOMMIT_DATABASE_URL");
    PGconn *conn = PQconnectdb(url ? url : "");
    rd_kafka_t *producer = open_producer();
    for (int id = first; id < first + count; id++) {
        order next = make_order(id);
        run(conn, "begin", 0, NULL);
        run(conn, INSERT, 2, (const char *[]){next.id, next.quantity});
        if (rd_kafka_producev(producer, RD_KAFKA_V_TOPIC(TOPIC), RD_KAFKA_V_KEY(next.id, strlen(next.id)),
                              RD_KAFKA_V_VALUE(next.json, strlen(next.json)),
                              RD_KAFKA_V_HEADER("ce_type", TYPE, -1), RD_KAFKA_V_END) ||
            rd_kafka_flush(producer, TIMEOUT_MS))
            die("could not send an event to Kafka");
        run(conn, SLOW_CHECK, 0, NULL);
        run(conn, run(conn, TAKE_STOCK, 1, &next.quantity) == 1 ? "commit" : "rollback", 0, NULL);
    }
    rd_kafka_destroy(producer);
    PQfinish(conn);
}

/* The fix: the same statements and the event are one transaction, which is published after it has committed.
 */
static void place_through_sidecar(int first, int count) {
    ac_client *client;
    ac_error error;
    if (ac_connect(NULL, TIMEOUT_MS, &client, &error) != AC_OK)
        die(error.message);
    for (int id = first; id < first + count; id++) {
        order next = make_order(id);
        const ac_statement statements[] = {
            {.sql = INSERT, AC_PARAMS(AC_TEXT(next.id), AC_TEXT(next.quantity))},
            {.sql = SLOW_CHECK},
            [TAKE_STOCK_INDEX] = {.sql = TAKE_STOCK, AC_PARAMS(AC_TEXT(next.quantity)), .expect_rows = 1},
        };
        ac_new_event created = {.topic = TOPIC, .key = next.id, .type = TYPE, .json = next.json};
        ac_work work = {.statements = statements, .statement_count = 3, .events = &created, .event_count = 1};
        ac_commit_options options = {.idempotency_key = next.id,
                                     .wait_until_published = id == first + count - 1};
        ac_result *result;
        if (ac_commit(client, &work, &options, &result, &error) != AC_OK &&
            ac_result_failed_statement(result) != TAKE_STOCK_INDEX)
            die(error.message);
        ac_result_free(result);
    }
    ac_client_free(client);
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "prepare") == 0) {
        create_topic();
        return 0;
    }
    if (argc != 4)
        die("usage: demo-orders prepare | direct FIRST_ID COUNT | sidecar FIRST_ID COUNT");
    int first = (int)strtol(argv[2], NULL, 10);
    int count = (int)strtol(argv[3], NULL, 10);
    if (strcmp(argv[1], "direct") == 0)
        place_directly(first, count);
    else
        place_through_sidecar(first, count);
    return 0;
}
