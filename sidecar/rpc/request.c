#include "rpc/request.h"

#include <string.h>

#include "client/json.h"
#include "rpc/bounds.h"
#include "rpc/guard.h"

static ac_status check_count(size_t count, int limit, const char *what, ac_error *error) {
    if (count <= (size_t)limit)
        return AC_OK;
    return ac_fail(error, AC_REJECT, "there are %zu %s, and the limit is %d", count, what, limit);
}

static ac_status check_statement(const Aftercommit__V1__Statement *statement, size_t index, ac_error *error) {
    AC_TRY(guard_check(statement->sql, error));
    AC_TRY(check_count(statement->n_params, LIMIT_PARAMS, "params", error));
    for (size_t i = 0; i < statement->n_params; i++) {
        const Aftercommit__V1__Value *value = statement->params[i];
        if (value->kind_case != AFTERCOMMIT__V1__VALUE__KIND_FROM)
            continue;
        if (value->from->statement >= index || !*value->from->column)
            return ac_fail(error, AC_REJECT, "params[%zu].from must name an earlier statement and a column",
                           i);
    }
    return AC_OK;
}

static ac_status check_from_rows(const Aftercommit__V1__Event *event, size_t statement_count,
                                 ac_error *error) {
    const Aftercommit__V1__FromRows *from = event->from_rows;
    if (from->statement >= statement_count)
        return ac_fail(error, AC_REJECT, "from_rows names statement %u, which this message does not have",
                       from->statement);
    if (from->payload_case == AFTERCOMMIT__V1__FROM_ROWS__PAYLOAD_PAYLOAD_COLUMN && !*from->payload_column)
        return ac_fail(error, AC_REJECT, "from_rows.payload_column is empty");
    if (from->payload_case == AFTERCOMMIT__V1__FROM_ROWS__PAYLOAD_ROW_AS_JSON && !from->row_as_json)
        return ac_fail(error, AC_REJECT, "from_rows.row_as_json is false; leave it out instead");
    const char *twice = NULL;
    if (*from->key_column && event->key_kind_case)
        twice = "key";
    if (*from->subject_column && *event->subject)
        twice = "subject";
    if (from->payload_case && event->payload_case)
        twice = "payload";
    if (twice)
        return ac_fail(error, AC_REJECT, "both the event and from_rows give the %s", twice);
    if (*event->id)
        return ac_fail(error, AC_REJECT, "every row's event would have the same id; use from_rows.id_column");
    return AC_OK;
}

/* The database judges topics, sizes and headers, as it does for emit(). */
static ac_status check_event(const Aftercommit__V1__Event *event, size_t statement_count, ac_error *error) {
    const int64_t year_1_s = -62135596800;
    const int64_t year_10000_s = 253402300800;
    const Google__Protobuf__Timestamp *at = event->deliver_at;
    if (!*event->topic || !*event->type)
        return ac_fail(error, AC_REJECT, "the event has no %s", *event->topic ? "type" : "topic");
    if (at &&
        (at->seconds < year_1_s || at->seconds >= year_10000_s || at->nanos < 0 || at->nanos > 999999999))
        return ac_fail(error, AC_REJECT, "deliver_at is not a time in the years 1 to 9999");
    if (event->payload_case == AFTERCOMMIT__V1__EVENT__PAYLOAD_JSON)
        AC_TRY(ac_json_check(event->json, error));
    return event->from_rows ? check_from_rows(event, statement_count, error) : AC_OK;
}

ac_status request_check_work(const work *order, ac_error *error) {
    AC_TRY(check_count(order->statement_count, LIMIT_STATEMENTS, "statements", error));
    AC_TRY(check_count(order->event_count, LIMIT_EVENTS, "events", error));
    AC_TRY(check_count(order->cancel_count, LIMIT_EVENTS, "cancel_ids", error));
    for (size_t i = 0; i < order->statement_count; i++)
        if (check_statement(order->statements[i], i, error) != AC_OK)
            return ac_wrap(error, "statements[%zu]", i);
    for (size_t i = 0; i < order->event_count; i++)
        if (check_event(order->events[i], order->statement_count, error) != AC_OK)
            return ac_wrap(error, "events[%zu]", i);
    return AC_OK;
}

static ac_status check_beginning(Aftercommit__V1__Isolation isolation, const char *key, ac_error *error) {
    if (!protobuf_c_enum_descriptor_get_value(&aftercommit__v1__isolation__descriptor, isolation))
        return ac_fail(error, AC_REJECT, "%d is not an isolation level", (int)isolation);
    return check_count(strlen(key), LIMIT_KEY_BYTES, "bytes in idempotency_key", error);
}

ac_status request_check_commit(const Aftercommit__V1__CommitRequest *request, ac_error *error) {
    if (!request->n_statements && !request->n_events && !request->n_cancel_ids)
        return ac_fail(error, AC_REJECT, "the request has no statements, events or cancel_ids");
    AC_TRY(check_beginning(request->isolation, request->idempotency_key, error));
    return request_check_work(&WORK_WITH_CANCELS_OF(request), error);
}

ac_status request_check_step(const Aftercommit__V1__TransactRequest *request, ac_error *error) {
    switch (request->step_case) {
    case AFTERCOMMIT__V1__TRANSACT_REQUEST__STEP_BEGIN:
        return check_beginning(request->begin->isolation, request->begin->idempotency_key, error);
    case AFTERCOMMIT__V1__TRANSACT_REQUEST__STEP_EXECUTE:
        return request_check_work(&WORK_WITH_CANCELS_OF(request->execute), error);
    case AFTERCOMMIT__V1__TRANSACT_REQUEST__STEP_SAVEPOINT:
    case AFTERCOMMIT__V1__TRANSACT_REQUEST__STEP_ROLLBACK_TO:
    case AFTERCOMMIT__V1__TRANSACT_REQUEST__STEP_RELEASE:
        if (!*request->savepoint || strlen(request->savepoint) > LIMIT_SAVEPOINT_BYTES)
            return ac_fail(error, AC_REJECT, "a savepoint's name must have 1 to %d bytes",
                           LIMIT_SAVEPOINT_BYTES);
        return AC_OK;
    case AFTERCOMMIT__V1__TRANSACT_REQUEST__STEP_COMMIT:
    case AFTERCOMMIT__V1__TRANSACT_REQUEST__STEP_ROLLBACK:
        return AC_OK;
    default:
        return ac_fail(error, AC_REJECT, "the request has no step");
    }
}

ac_status request_check_import(const Aftercommit__V1__ImportRequest *first, ac_error *error) {
    if (!*first->import_key)
        return ac_fail(error, AC_REJECT, "the first request has no import_key");
    if (first->first_item > INT64_MAX)
        return ac_fail(error, AC_REJECT, "first_item is too large");
    AC_TRY(check_count(strlen(first->import_key), LIMIT_KEY_BYTES, "bytes in import_key", error));
    return check_count(first->batch_size, LIMIT_IMPORT_BATCH, "items in batch_size", error);
}
