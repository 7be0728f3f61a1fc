/* A consumer for the system tests, on the public API alone. Its arguments are option=value. For each event it
 * prints a line and calls the test's SQL function handle(), whose result says what to do next. */
#include <aftercommit.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static ac_consumer *consumer;

static ac_verdict give_up_at_length(const ac_event *event) {
    enum { SIZE = 5 << 20 };
    char *reason = calloc(SIZE + 1, 1);
    for (size_t i = 0; reason && i < SIZE; i++)
        reason[i] = "\xff\xc3\xa9\n'\\"[i % 6];
    ac_verdict verdict = ac_give_up(event, reason);
    free(reason);
    return verdict;
}

static ac_verdict wait_for_file(const ac_event *event, const char *path, bool until_cancelled) {
    while (access(path, F_OK) != 0) {
        if (until_cancelled && ac_event_is_cancelled(event))
            return AC_CANCELLED;
        poll(NULL, 0, 10);
    }
    return AC_DONE;
}

static ac_verdict obey(const ac_event *event, PGconn *txn, char *order) {
    const char *word = strsep(&order, " ");
    if (strcmp(word, "fail") == 0)
        return ac_try_again(event, order ? strtol(order, NULL, 10) : 0, "told to fail");
    if (strcmp(word, "fail_silently") == 0)
        return AC_TRY_AGAIN;
    if (strcmp(word, "give_up") == 0)
        return ac_give_up(event, "told to give up");
    if (strcmp(word, "give_up_at_length") == 0)
        return give_up_at_length(event);
    if (order && (strcmp(word, "wait") == 0 || strcmp(word, "block") == 0))
        return wait_for_file(event, order, strcmp(word, "wait") == 0);
    if (strcmp(word, "crash") == 0)
        raise(SIGKILL);
    if (strcmp(word, "sql") == 0)
        PQclear(PQexec(txn, order));
    return AC_DONE;
}

static ac_verdict handle(const ac_event *event, PGconn *txn, void *name) {
    printf("call %s %d\n", event->id, event->attempt);
    char attempt[16];
    snprintf(attempt, sizeof attempt, "%d", event->attempt);
    const char *values[] = {event->key.data,
                            event->payload.data,
                            name,
                            event->id,
                            attempt,
                            event->idempotency_key,
                            event->traceparent,
                            event->answer ? ac_presence_name(event->answer->presence) : NULL};
    const int sizes[8] = {(int)event->key.size, (int)event->payload.size};
    PGresult *result = PQexecParams(txn, "select handle($1, $2, $3, $4, $5, $6, $7, $8)", 8, NULL, values,
                                    sizes, (int[8]){1, 1}, 0);
    ac_verdict verdict = PQntuples(result) ? obey(event, txn, PQgetvalue(result, 0, 0)) : AC_TRY_AGAIN;
    PQclear(result);
    return verdict;
}

static ac_verdict handle_batch(const ac_event *events, size_t count, PGconn *txn, void *name) {
    printf("batch %zu\n", count);
    ac_verdict verdict = AC_DONE;
    for (size_t i = 0; i < count && verdict == AC_DONE && PQtransactionStatus(txn) == PQTRANS_INTRANS; i++)
        verdict = handle(&events[i], txn, name);
    return verdict;
}

static char **arguments;

static const char *text(const char *name) {
    for (char **argument = arguments; *argument; argument++)
        if (strncmp(*argument, name, strlen(name)) == 0 && (*argument)[strlen(name)] == '=')
            return *argument + strlen(name) + 1;
    return NULL;
}

static int number(const char *name) {
    return text(name) ? (int)strtol(text(name), NULL, 10) : 0;
}

/* Names with a dot are librdkafka's. */
static ac_pairs find_properties(ac_pair *found, size_t most) {
    size_t count = 0;
    for (char **argument = arguments + 1; *argument && count < most; argument++) {
        size_t size = strcspn(*argument, "=");
        if (memchr(*argument, '.', size) && (*argument)[size]) {
            (*argument)[size] = '\0';
            found[count++] = (ac_pair){*argument, *argument + size + 1};
        }
    }
    return (ac_pairs){found, count};
}

static void print_message(ac_log_level, const char *message, const char *hint, void *) {
    fprintf(stderr, "%s (%s)\n", message, hint);
}

static void stop(int) {
    ac_consumer_stop(consumer); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is made for this. */
}

int main(int, char **words) {
    arguments = words;
    setvbuf(stdout, NULL, _IOLBF, 0);
    ac_set_logger(print_message, number("debug") ? AC_LOG_DEBUG : AC_LOG_INFO, NULL);
    ac_pair properties[16];
    ac_pair state = {"status", text("check_status")};
    ac_consumer_options options = {
        .name = text("name"),
        .topics = text("topics"),
        .database.url.value = getenv("AFTERCOMMIT_DATABASE_URL"),
        .kafka = {getenv("AFTERCOMMIT_KAFKA_BROKERS"), find_properties(properties, 16)},
        .handler = number("batch") ? NULL : handle,
        .batch_handler = number("batch") ? handle_batch : NULL,
        .context = (void *)text("name"),
        .group = text("group"),
        .types = text("types"),
        .start = (ac_start)number("start"),
        .check = {.entity = {.table = text("check_table"), .when = {&state, state.value != NULL}},
                  .id_from = text("id_from"),
                  .on_absent = (ac_on_absent)number("on_absent")},
        .workers = number("workers"),
        .batch_size = number("batch_size"),
        .timeout_ms = number("timeout_ms"),
        .drain_ms = number("drain_ms"),
        .max_attempts = number("max_attempts"),
        .backoff_ms = number("backoff_ms"),
        .max_backoff_ms = number("max_backoff_ms"),
        .release_dead_keys = number("release_dead_keys"),
        .no_dead_letters = number("no_dead_letters"),
        .claim_retention_ms = number("claim_retention_ms"),
    };
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    ac_error error;
    ac_status status = ac_consumer_new(&options, &consumer, &error);
    if (status == AC_OK) {
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = stop}, NULL);
        sigprocmask(SIG_UNBLOCK, &stops, NULL);
        status = ac_consumer_run(consumer, &error);
        sigprocmask(SIG_BLOCK, &stops, NULL);
    }
    if (status != AC_OK)
        print_message(AC_LOG_ERROR, error.message, error.hint, NULL);
    ac_consumer_free(consumer);
    return status != AC_OK;
}
