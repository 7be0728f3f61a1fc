/* Outbox.Import: items in small transactions, each of which also moves the import's progress. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "pg/value.h"
#include "rpc/digest.h"
#include "rpc/service.h"
#include "rpc/transaction.h"

enum {
    USUAL_BATCH = 500,
    BATCH_BYTES = 512 << 10,
    LINGER_MS = 10, /* How long a batch waits to fill. No transaction is open meanwhile. */
    WATCH_MS = 200,
};

typedef struct {
    outbox_service *service;
    ac_grpc_call *call;
    visit trace;
    char *key;
    size_t batch_size;
    failure fault;
    uint64_t committed;
    digest progress; /* Of the committed items. */
    uint64_t next_item;
    bool verifying; /* The stream began at item 0 and is still among the committed ones. */
    digest resent;
    Aftercommit__V1__ImportItem **batch;
    size_t count;
    size_t bytes;
    int64_t batch_due_ms;
} importer;

static int64_t deadline_of(const importer *run) {
    return transaction_deadline_ms(run->call, run->service->sidecar->settings->rpc_timeout_ms);
}

/* A report is dropped if the last one is still unread, so a caller who never reads is not held up. */
static void report(importer *run) {
    Aftercommit__V1__ImportResponse response = AFTERCOMMIT__V1__IMPORT_RESPONSE__INIT;
    response.committed = run->committed;
    ac_grpc_write(run->call, &response.base, 0);
}

static void load_progress(importer *run) {
    pipeline line = {
        .deadline_ms = deadline_of(run), .is_unwanted = transaction_caller_left, .context = run->call};
    PGresult *rows = transaction_find(
        &line, &run->service->sessions,
        "select committed, digest from aftercommit.import where key = $1 for share", run->key);
    if (!line.committed)
        run->fault = line.fault;
    if (PQntuples(rows)) {
        ac_bytes stored = ac_pg_bytes(rows, 0, 1);
        run->committed = ac_pg_int(rows, 0, 0);
        memcpy(run->progress.bytes, stored.data, AC_MIN(stored.size, sizeof run->progress.bytes));
    }
    PQclear(rows);
}

static void open_import(importer *run, const Aftercommit__V1__ImportRequest *first) {
    if (request_check_import(first, &run->fault.error) != AC_OK) {
        run->fault.code = GRPC_STATUS_INVALID_ARGUMENT;
        return;
    }
    run->key = ac_strdup(first->import_key);
    run->batch_size = first->batch_size ? first->batch_size : USUAL_BATCH;
    run->batch = ac_alloc(run->batch_size, sizeof *run->batch);
    run->next_item = first->first_item;
    load_progress(run);
    run->verifying = run->next_item == 0 && run->committed > 0;
    if (run->next_item > run->committed)
        failure_set(&run->fault, GRPC_STATUS_FAILED_PRECONDITION,
                    "first_item is %" PRIu64 ", but only %" PRIu64 " items have committed", run->next_item,
                    run->committed);
    if (!run->fault.code)
        report(run);
}

static void check_advanced(pipeline *line, const query *, const PGresult *result) {
    if (strcmp(PQcmdTuples((PGresult *)result), "1") != 0)
        failure_set(&line->refusal, GRPC_STATUS_ABORTED, "another call is importing under the same key");
}

/* It comes first, so that two calls with one key take turns and the second finds out. */
static void queue_progress(importer *run, pipeline *line, size_t count, const digest *after) {
    char *from = ac_format("%" PRIu64, run->committed);
    char *to = ac_format("%" PRIu64, run->committed + count);
    parameter values[] = {PARAMETER_TEXT(run->key), PARAMETER_TEXT(from), PARAMETER_TEXT(to),
                          PARAMETER_BINARY((ac_bytes){after, sizeof *after})};
    pipeline_queue(
        line,
        &(query){.sql = "insert into aftercommit.import as i (key, committed, digest) values ($1, $3, $4) "
                        "on conflict (key) do update set committed = $3, digest = $4, updated_at = now() "
                        "where i.committed = $2",
                 values,
                 AC_COUNT(values),
                 check_advanced});
    pipeline_settle(line);
    free(from);
    free(to);
}

static void commit_items(importer *run, Aftercommit__V1__ImportItem **items, size_t count, pipeline *line) {
    digest after = run->progress;
    for (size_t i = 0; i < count; i++)
        after = digest_work(after, &WORK_OF(items[i]));
    if (!transaction_begin(line, &run->service->sessions, AFTERCOMMIT__V1__ISOLATION__ISOLATION_UNSPECIFIED))
        return;
    queue_progress(run, line, count, &after);
    emitter events = {0};
    Aftercommit__V1__CommitResponse **results = ac_alloc(count, sizeof *results);
    for (size_t i = 0; i < count; i++) {
        results[i] = ac_message_new(&aftercommit__v1__commit_response__descriptor);
        transaction_add(line, &WORK_OF(items[i]), run->trace.context, &events, results[i]);
    }
    emitter_queue(&events, line);
    transaction_commit(line);
    transaction_end(line, &run->service->sessions);
    for (size_t i = 0; i < count; i++)
        ac_message_free(results[i]);
    free((void *)results);
    if (line->committed) {
        run->committed += count;
        run->progress = after;
        ac_bell_ring(&run->service->sidecar->committed);
        report(run);
    }
}

static bool may_blame_an_item(grpc_status_code code) {
    return code != GRPC_STATUS_UNKNOWN && code != GRPC_STATUS_UNAVAILABLE && code != GRPC_STATUS_CANCELLED;
}

/* A batch that fails is halved, so that exactly the items before the bad one commit. */
static void commit_or_split(importer *run, Aftercommit__V1__ImportItem **items, size_t count) {
    pipeline line;
    for (int attempts = 0; attempts == 0 || (attempts == 1 && transaction_deserves_retry(&line));
         attempts++) {
        line = (pipeline){.deadline_ms = deadline_of(run),
                          .is_unwanted = transaction_caller_left,
                          .context = run->call,
                          .use_plans = attempts == 0};
        commit_items(run, items, count, &line);
    }
    if (line.committed)
        return;
    if (count > 1 && may_blame_an_item(line.fault.code)) {
        commit_or_split(run, items, count / 2);
        if (!run->fault.code)
            commit_or_split(run, items + count / 2, count - count / 2);
        return;
    }
    run->fault = line.fault;
    run->fault.item_number = run->committed + 1;
}

static void flush_batch(importer *run) {
    if (run->count && !run->fault.code)
        commit_or_split(run, run->batch, run->count);
    while (run->count)
        ac_message_free(run->batch[--run->count]);
    run->bytes = 0;
}

static void fail_other_items(importer *run) {
    if (run->fault.code)
        return;
    failure_set(&run->fault, GRPC_STATUS_INVALID_ARGUMENT,
                "these are not the %" PRIu64 " items that have committed under this import_key",
                run->committed);
    ac_hint(&run->fault.error, "resume with the same items in the same order, or use a new key");
}

static void skip_item(importer *run, const Aftercommit__V1__ImportItem *item) {
    if (run->verifying)
        run->resent = digest_work(run->resent, &WORK_OF(item));
    if (++run->next_item < run->committed || !run->verifying)
        return;
    run->verifying = false;
    if (memcmp(&run->resent, &run->progress, sizeof run->progress) != 0)
        fail_other_items(run);
}

/* Takes the item out of `*slot` if it joins the batch. */
static void take_item(importer *run, Aftercommit__V1__ImportItem **slot) {
    if (run->next_item < run->committed) {
        skip_item(run, *slot);
        return;
    }
    ac_error error;
    if (request_check_work(&WORK_OF(*slot), &error) != AC_OK) {
        flush_batch(run);
        if (!run->fault.code)
            run->fault = (failure){GRPC_STATUS_INVALID_ARGUMENT, error, .item_number = run->next_item + 1};
        return;
    }
    if (!run->count)
        run->batch_due_ms = ac_now_ms() + LINGER_MS;
    run->next_item++;
    run->bytes += protobuf_c_message_get_packed_size(&(*slot)->base);
    run->batch[run->count++] = *slot;
    *slot = NULL;
    if (run->count == run->batch_size || run->bytes >= BATCH_BYTES)
        flush_batch(run);
}

/* False once the stream has ended. */
static bool take_request(importer *run) {
    ProtobufCMessage *message;
    ac_error error;
    ac_grpc_io io =
        ac_grpc_read(run->call, run->count ? run->batch_due_ms : ac_now_ms() + WATCH_MS, &message, &error);
    Aftercommit__V1__ImportRequest *request = (Aftercommit__V1__ImportRequest *)message;
    if (request && !run->key)
        open_import(run, request);
    for (size_t i = 0;
         request && i < request->n_items && !run->fault.code && !run->service->sidecar->stop_deadline_ms; i++)
        take_item(run, &request->items[i]);
    ac_message_free(request);
    if (io != AC_GRPC_DONE)
        flush_batch(run);
    if (io == AC_GRPC_MALFORMED && !run->fault.code)
        run->fault = (failure){.code = GRPC_STATUS_INVALID_ARGUMENT, .error = error};
    if (run->service->sidecar->stop_deadline_ms)
        failure_set(&run->fault, GRPC_STATUS_UNAVAILABLE,
                    "the sidecar is stopping; resume with the same import_key");
    return io != AC_GRPC_CLOSED;
}

void import_serve(ac_grpc_call *call, void *context) {
    importer run = {.service = context, .call = call};
    visit_begin(&run.trace, call);
    while (!run.fault.code && take_request(&run))
        continue;
    flush_batch(&run);
    if (!run.key)
        failure_set(&run.fault, GRPC_STATUS_INVALID_ARGUMENT, "the stream has no request");
    if (run.verifying && run.next_item)
        fail_other_items(&run);
    Aftercommit__V1__ImportResponse response = AFTERCOMMIT__V1__IMPORT_RESPONSE__INIT;
    response.committed = run.committed;
    trace_call_end(&run.trace.span, AC_PATH_IMPORT, run.fault.code);
    if (run.fault.code)
        failure_finish(&run.fault, call);
    else
        ac_grpc_reply(call, &response.base);
    free(run.key);
    free((void *)run.batch);
}
