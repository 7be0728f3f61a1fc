/* Uses the SDK's writing half as a service would. `client_scenarios NAME` runs one scenario against the
 * sidecar, the database and the topic that the environment names; the system test then looks at what was
 * published. */
#include <aftercommit.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "unit.h"

#define assert_ok(call)                                                                                      \
    do {                                                                                                     \
        if ((call) != AC_OK)                                                                                 \
            fail_msg("%s", error.message);                                                                   \
    } while (0)

static const char *topic;
static ac_error error;

static ac_status try_connect(int64_t timeout_ms, ac_client **client) {
    ac_endpoint endpoint = {.address = getenv("ADDRESS"),
                            .token.file = getenv("TOKEN_FILE"),
                            .ca_file = getenv("CA_FILE"),
                            .cert_file = getenv("CERT_FILE"),
                            .key_file = getenv("KEY_FILE")};
    return ac_connect(&endpoint, timeout_ms, client, &error);
}

static ac_client *connected(void) {
    ac_client *client;
    puts("connecting");
    fflush(stdout);
    assert_ok(try_connect(120000, &client));
    return client;
}

/* An order and its event, which borrow from the struct. */
typedef struct {
    char id[24];
    ac_value param;
    ac_statement insert;
    ac_new_event event;
    ac_work work;
} order;

static const ac_work *order_work(order *made, long id) {
    snprintf(made->id, sizeof made->id, "%ld", id);
    made->param = AC_TEXT(made->id);
    made->insert = (ac_statement){"insert into orders (id) values ($1)", &made->param, 1, .expect_rows = 1};
    made->event = (ac_new_event){.topic = topic, .type = "created", .key = made->id, .json = "{}"};
    made->work = (ac_work){&made->insert, 1, &made->event, .event_count = 1};
    return &made->work;
}

#define ORDER(id) order_work(&(order){0}, id)

static void commit(void **) {
    ac_client *client = connected();
    const ac_statement statements[] = {
        {.sql = "insert into orders (id, total, note) values ($1, $2, $3) returning id, total, note",
         AC_PARAMS(AC_INTEGER(1), AC_REAL(9.9), AC_TEXT(NULL))},
        {.sql = "select $1::int + 1 as next, $2 as raw, $3::bool as flag",
         AC_PARAMS(AC_FROM(0, "id"), AC_BYTES("a\0b", 3), AC_BOOLEAN(true))},
        {.sql = "delete from orders where id = 2", .expect_rows = AC_NO_ROWS},
    };
    const ac_new_event events[] = {
        {.topic = topic,
         .type = "created",
         .headers = {&(ac_pair){"tenant", "a"}, 1},
         .from_rows = &(ac_from_rows){.key_column = "id", .row_as_json = true}},
        {.topic = topic, .type = "raw", .key_bytes = {"1", 1}, .data = {"\0\1", 2}, .id = "own"},
    };
    const ac_work work = {statements, 3, events, .event_count = 2};
    const ac_commit_options options = {.idempotency_key = "first",
                                       .wait_until_published = true,
                                       .timeout_ms = 120000,
                                       .traceparent = getenv("TRACEPARENT")};
    for (int repeat = 0; repeat < 2; repeat++) {
        ac_result *result;
        assert_ok(ac_commit(client, &work, &options, &result, &error));
        assert_int_equal(ac_result_outcome(result), AC_COMMITTED);
        assert_int_equal(ac_result_replayed(result), repeat);
        assert_int_equal(ac_result_publication(result), AC_PUBLISHED);
        assert_int_equal(ac_result_row_count(result, 0), 1);
        assert_string_equal(ac_result_value(result, 0, 0, "total").data, "9.9");
        assert_null(ac_result_value(result, 0, 0, "note").data);
        assert_null(ac_result_value(result, 0, 1, "id").data);
        assert_string_equal(ac_result_value(result, 1, 0, "next").data, "2");
        assert_memory_equal(ac_result_value(result, 1, 0, "raw").data, "a\0b", 3);
        assert_int_equal(ac_result_event_count(result), 2);
        assert_string_equal(ac_result_event_id(result, 1), "own");
        ac_result_free(result);
    }
    ac_client_free(client);
}

static void errors(void **) {
    ac_client *client = connected();
    ac_result *result;
    assert_ok(ac_commit(client, ORDER(1), NULL, NULL, &error));
    assert_int_equal(ac_commit(client, ORDER(1), NULL, &result, &error), AC_REJECT);
    assert_string_equal(error.sqlstate, "23505");
    assert_string_equal(error.constraint, "clé 100%");
    assert_int_equal(ac_result_outcome(result), AC_NOT_COMMITTED);
    assert_int_equal(ac_result_failed_statement(result), 0);
    assert_int_equal(ac_result_code(result), 6);
    ac_result_free(result);
    ac_new_event event = {.topic = "someone-elses", .type = "x"};
    assert_int_equal(ac_commit(client, &(ac_work){.events = &event, 1}, NULL, NULL, &error), AC_REJECT);
    assert_contains(error.hint, "AFTERCOMMIT_TOPICS");
    event = (ac_new_event){.topic = topic, .type = "x", .json = "{}", .text = "both"};
    assert_int_equal(ac_commit(client, &(ac_work){.events = &event, 1}, NULL, NULL, &error), AC_REJECT);
    assert_contains(error.message, "more than one");
    ac_client_free(client);
}

static void lost_reply(void **) {
    ac_client *client = connected();
    ac_result *result;
    const ac_commit_options options = {.idempotency_key = getenv("KEY")};
    assert_int_equal(ac_commit(client, ORDER(1), &options, &result, &error),
                     getenv("KEY") ? AC_RETRY : AC_FATAL);
    assert_int_equal(ac_result_outcome(result), AC_MAYBE_COMMITTED);
    assert_string_equal(error.sqlstate, "08007");
    ac_result_free(result);
    if (options.idempotency_key)
        assert_ok(ac_commit(client, ORDER(1), &options, NULL, &error));
    ac_client_free(client);
}

static void count_outcome(const ac_result *result, const ac_error *failure, void *context) {
    atomic_int *counts = context;
    if (!failure == (ac_result_outcome(result) == AC_COMMITTED))
        counts[ac_result_outcome(result)]++;
}

static void asynchronous(void **) {
    ac_client *client = connected();
    atomic_int counts[3] = {0};
    for (int i = 0; i < 210; i++)
        assert_ok(ac_commit_async(client, ORDER(i % 200), NULL, count_outcome, counts, &error));
    ac_client_free(client);
    assert_int_equal(counts[AC_COMMITTED], 200);
    assert_int_equal(counts[AC_NOT_COMMITTED], 10);
}

enum { PUBLISHERS = 16, EVENTS_EACH = 50 };

typedef struct {
    ac_client *client;
    atomic_int next;
    atomic_int right;
} publishing;

/* Every fortieth event is refused. */
static void *publish(void *argument) {
    publishing *shared = argument;
    for (int i = 0; i < EVENTS_EACH; i++) {
        int number = shared->next++;
        char id[24];
        snprintf(id, sizeof id, "%d", number);
        const ac_new_event event = {
            .topic = number % 40 ? topic : "not-owned", .type = "x", .key = id, .id = id};
        ac_result *result;
        ac_error failure;
        ac_status status =
            ac_commit(shared->client, &(ac_work){.events = &event, 1}, NULL, &result, &failure);
        if (number % 40)
            shared->right += status == AC_OK && ac_result_event_count(result) == 1 &&
                             strcmp(ac_result_event_id(result, 0), id) == 0;
        else
            shared->right += status == AC_REJECT && strcmp(failure.sqlstate, "AC001") == 0;
        ac_result_free(result);
    }
    return NULL;
}

static void many_publishers(void **) {
    publishing shared = {.client = connected()};
    pthread_t threads[PUBLISHERS];
    for (int i = 0; i < PUBLISHERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, publish, &shared), 0);
    for (int i = 0; i < PUBLISHERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(shared.right, PUBLISHERS * EVENTS_EACH);
    ac_client_free(shared.client);
}

static void delayed(void **) {
    ac_client *client = connected();
    int64_t now_us = (int64_t)time(NULL) * 1000000;
    const ac_new_event events[] = {
        {.topic = topic, .type = "x", .id = "soon", .deliver_at_us = now_us + 1500000},
        {.topic = topic, .type = "x", .id = "never", .deliver_at_us = now_us + 3600000000},
    };
    ac_result *result;
    assert_ok(ac_commit(client, &(ac_work){.events = events, 2}, NULL, NULL, &error));
    assert_ok(ac_commit(client, &(ac_work){.cancel_ids = (const char *[]){"other", "never"}, 2}, NULL,
                        &result, &error));
    assert_false(ac_result_cancelled(result, 0));
    assert_true(ac_result_cancelled(result, 1));
    ac_result_free(result);
    ac_client_free(client);
}

static void transaction(void **) {
    ac_client *client = connected();
    const ac_commit_options options = {"t", AC_SERIALIZABLE, .wait_until_published = true};
    ac_transaction *txn;
    ac_result *result;
    assert_ok(ac_transaction_begin(client, &options, &txn, &error));
    assert_ok(ac_transaction_execute(txn, ORDER(9), NULL, &error));
    ac_transaction_free(txn);

    assert_ok(ac_transaction_begin(client, &options, &txn, &error));
    assert_false(ac_transaction_replayed(txn));
    assert_ok(ac_transaction_execute(txn, ORDER(1), &result, &error));
    assert_int_equal(ac_result_event_count(result), 1);
    ac_result_free(result);
    assert_ok(ac_transaction_savepoint(txn, "s", &error));
    assert_ok(ac_transaction_execute(txn, ORDER(2), NULL, &error));
    assert_int_equal(ac_transaction_execute(txn, ORDER(1), NULL, &error), AC_REJECT);
    assert_string_equal(error.sqlstate, "23505");
    assert_ok(ac_transaction_rollback_to(txn, "s", &error));
    assert_ok(ac_transaction_release(txn, "s", &error));
    assert_ok(ac_transaction_execute(txn, ORDER(3), NULL, &error));
    assert_ok(ac_transaction_commit(txn, &result, &error));
    assert_int_equal(ac_result_publication(result), AC_PUBLISHED);
    ac_result_free(result);
    ac_transaction_free(txn);

    assert_ok(ac_transaction_begin(client, &options, &txn, &error));
    assert_true(ac_transaction_replayed(txn));
    ac_transaction_free(txn);

    assert_ok(ac_transaction_begin(client, NULL, &txn, &error));
    assert_ok(ac_transaction_execute(txn, ORDER(4), NULL, &error));
    assert_int_equal(ac_transaction_execute(txn, ORDER(1), NULL, &error), AC_REJECT);
    assert_int_equal(ac_transaction_commit(txn, &result, &error), AC_REJECT);
    assert_int_equal(ac_result_outcome(result), AC_NOT_COMMITTED);
    ac_result_free(result);
    ac_transaction_free(txn);
    ac_client_free(client);
}

/* Item `bad` repeats the first order. */
static ac_status import_orders(ac_client *client, long count, long bad, uint64_t *committed) {
    enum { AT_ONCE = 200 };
    static order orders[AT_ONCE];
    ac_work items[AT_ONCE];
    ac_import *import;
    assert_ok(
        ac_import_open(client, &(ac_import_options){.key = "all", .from_committed = true}, &import, &error));
    ac_status status = AC_OK;
    for (long next = (long)ac_import_committed(import); next < count && status == AC_OK;) {
        size_t filled = 0;
        for (; filled < AT_ONCE && next < count; filled++, next++)
            items[filled] = *order_work(&orders[filled], next == bad ? 0 : next);
        status = ac_import_add(import, items, filled, &error);
    }
    if (status == AC_OK)
        status = ac_import_finish(import, &error);
    *committed = ac_import_committed(import);
    ac_import_free(import);
    return status;
}

static void import(void **) {
    ac_client *client = connected();
    const char *items = getenv("ITEMS");
    long count = items ? strtol(items, NULL, 10) : 3000;
    uint64_t committed;
    assert_int_equal(import_orders(client, count, 777, &committed), AC_REJECT);
    assert_contains(error.message, "item 777");
    assert_int_equal(committed, 777);
    assert_ok(import_orders(client, count, -1, &committed));
    assert_int_equal(committed, count);
    ac_client_free(client);
}

static void run_sql(PGconn *conn, const char *sql) {
    PGresult *result = PQexec(conn, sql);
    assert_int_equal(PQresultStatus(result), PGRES_COMMAND_OK);
    PQclear(result);
}

static void emit(void **) {
    PGconn *conn = PQconnectdb(getenv("AFTERCOMMIT_DATABASE_URL"));
    char id[AC_EVENT_ID_SIZE];
    ac_new_event event = {.topic = topic,
                          .type = "créé",
                          .key = "é",
                          .json = "\"€\"",
                          .id = "€1",
                          .headers = {&(ac_pair){"h", "€"}, 1},
                          .deliver_at_us = 1700000000000001};
    run_sql(conn, "set client_encoding = 'LATIN1'");
    run_sql(conn, "begin");
    assert_ok(ac_emit(conn, &(ac_new_event){.topic = topic, .type = "dropped"}, NULL, &error));
    run_sql(conn, "rollback; begin");
    assert_ok(ac_emit(conn, &event, id, &error));
    assert_string_equal(id, "€1");
    event.id = "later";
    event.deliver_at_us = 4102444800000001;
    assert_ok(ac_emit(conn, &event, id, &error));
    run_sql(conn, "commit");
    event.json = "{";
    assert_int_equal(ac_emit(conn, &event, NULL, &error), AC_REJECT);
    assert_int_equal(ac_emit(conn, &(ac_new_event){.topic = "other", .type = "x"}, NULL, &error), AC_REJECT);
    assert_string_equal(error.sqlstate, "AC001");
    PQfinish(conn);
}

static void one_order(void **) {
    ac_client *client = connected();
    assert_ok(ac_commit(client, ORDER(1), NULL, NULL, &error));
    ac_client_free(client);
}

static void no_connection(void **) {
    ac_client *client;
    assert_int_not_equal(try_connect(200, &client), AC_OK);
    assert_null(client);
    puts(error.message);
}

int main(int count, char **arguments) {
    const struct CMUnitTest scenarios[] = {
        cmocka_unit_test(commit),       cmocka_unit_test(errors),          cmocka_unit_test(lost_reply),
        cmocka_unit_test(asynchronous), cmocka_unit_test(many_publishers), cmocka_unit_test(delayed),
        cmocka_unit_test(transaction),  cmocka_unit_test(import),          cmocka_unit_test(emit),
        cmocka_unit_test(one_order),    cmocka_unit_test(no_connection),
    };
    if (count != 2)
        return 2;
    topic = getenv("AFTERCOMMIT_SOURCE");
    cmocka_set_test_filter(arguments[1]);
    return cmocka_run_group_tests(scenarios, NULL, NULL);
}
