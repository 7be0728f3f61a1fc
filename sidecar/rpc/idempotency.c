#include "rpc/idempotency.h"

#include <stdlib.h>

#include "base/text.h"
#include "rpc/transaction.h"

/* Claiming and storing only insert. A read would make SERIALIZABLE callers conflict with one another. */

void idempotency_claim(pipeline *line, const char *key, const digest *asked) {
    parameter values[] = {PARAMETER_TEXT(key), PARAMETER_BINARY((ac_bytes){asked, sizeof *asked})};
    pipeline_queue(line, &(query){"insert into aftercommit.request (key, digest) values ($1, $2)", values,
                                  AC_COUNT(values), .kind = QUERY_CLAIM});
}

void idempotency_store(pipeline *line, const char *key, const Aftercommit__V1__CommitResponse *response) {
    ProtobufCBinaryData packed = ac_message_pack(&response->base);
    parameter values[] = {PARAMETER_TEXT(key), PARAMETER_BINARY(ac_message_bytes(packed))};
    pipeline_queue_own(
        line, &(query){.sql = "insert into aftercommit.request (key, digest, response) values ($1, '', $2) "
                              "on conflict (key) do update set response = excluded.response",
                       values,
                       AC_COUNT(values)});
    free(packed.data);
}

void idempotency_add(idempotency_batch *batch, const char *key, const digest *asked,
                     const Aftercommit__V1__CommitResponse *response) {
    ProtobufCBinaryData packed = ac_message_pack(&response->base);
    batch->keys.type = AC_PG_TEXT_TYPE;
    batch->digests.type = batch->responses.type = AC_PG_BYTEA;
    ac_pg_array_add(&batch->keys, ac_text_bytes(key));
    ac_pg_array_add(&batch->digests, (ac_bytes){asked, sizeof *asked});
    ac_pg_array_add(&batch->responses, ac_message_bytes(packed));
    free(packed.data);
}

void idempotency_queue(idempotency_batch *batch, pipeline *line) {
    if (!batch->keys.count)
        return;
    parameter values[] = {PARAMETER_BINARY(ac_pg_array_bytes(&batch->keys)),
                          PARAMETER_BINARY(ac_pg_array_bytes(&batch->digests)),
                          PARAMETER_BINARY(ac_pg_array_bytes(&batch->responses))};
    pipeline_queue_sql(line, "set local lock_timeout = '20ms'");
    pipeline_queue(line, &(query){.sql = "insert into aftercommit.request (key, digest, response) "
                                         "select * from unnest($1::text[], $2::bytea[], $3::bytea[])",
                                  values,
                                  AC_COUNT(values)});
    ac_buffer_free(&batch->keys.buffer);
    ac_buffer_free(&batch->digests.buffer);
    ac_buffer_free(&batch->responses.buffer);
}

static Aftercommit__V1__CommitResponse *read_response(const PGresult *rows, const digest *asked,
                                                      failure *fault) {
    if (PQntuples(rows) && !ac_bytes_equal(ac_pg_bytes(rows, 0, 0), (ac_bytes){asked, sizeof *asked})) {
        failure_set(fault, GRPC_STATUS_INVALID_ARGUMENT,
                    "the idempotency key was used for a different request");
        ac_hint(&fault->error, "give each request its own key, and repeat a request unchanged");
        return NULL;
    }
    Aftercommit__V1__CommitResponse *response = NULL;
    if (PQntuples(rows)) {
        ac_bytes packed = ac_pg_bytes(rows, 0, 1);
        response = aftercommit__v1__commit_response__unpack(NULL, packed.size, packed.data);
    }
    if (response)
        response->replayed = true;
    else
        failure_set(fault, GRPC_STATUS_UNKNOWN, "the idempotency key was used, and its response has expired");
    return response;
}

Aftercommit__V1__CommitResponse *idempotency_replay(pipeline *line, session_pool *pool, const char *key,
                                                    const digest *asked) {
    pipeline lookup = {
        .deadline_ms = line->deadline_ms, .is_unwanted = line->is_unwanted, .context = line->context};
    PGresult *rows = transaction_find(
        &lookup, pool, "select digest, response from aftercommit.request where key = $1 for share", key);
    line->fault = (failure){0};
    if (!lookup.committed) {
        failure_set(&line->fault, GRPC_STATUS_UNKNOWN,
                    "could not confirm the first call with this idempotency key: %s",
                    lookup.fault.error.message);
        return NULL;
    }
    Aftercommit__V1__CommitResponse *response = read_response(rows, asked, &line->fault);
    PQclear(rows);
    return response;
}
