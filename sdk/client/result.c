#include "client/result.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/percent.h"
#include "base/text.h"
#include "client/trailers.h"

ac_outcome ac_result_outcome(const ac_result *result) {
    return result->outcome;
}

int ac_result_code(const ac_result *result) {
    return result->code;
}

int64_t ac_result_failed_statement(const ac_result *result) {
    return result->failed_statement;
}

bool ac_result_replayed(const ac_result *result) {
    return result->content.replayed;
}

ac_publication ac_result_publication(const ac_result *result) {
    return (ac_publication)result->content.publication;
}

uint64_t ac_result_row_count(const ac_result *result, size_t statement) {
    return statement < result->content.n_results ? result->content.results[statement]->row_count : 0;
}

ac_bytes ac_result_value(const ac_result *result, size_t statement, size_t row, const char *column) {
    const Aftercommit__V1__Result *rows =
        statement < result->content.n_results ? result->content.results[statement] : NULL;
    for (size_t i = 0; rows && row < rows->n_rows && i < AC_MIN(rows->n_columns, rows->rows[row]->n_values);
         i++)
        if (strcmp(rows->columns[i]->name, column) == 0)
            return ac_value_bytes(rows->rows[row]->values[i]);
    return (ac_bytes){0};
}

size_t ac_result_event_count(const ac_result *result) {
    return result->content.n_event_ids;
}

const char *ac_result_event_id(const ac_result *result, size_t event) {
    return event < result->content.n_event_ids ? result->content.event_ids[event] : NULL;
}

bool ac_result_cancelled(const ac_result *result, size_t index) {
    return index < result->content.n_cancelled && result->content.cancelled[index];
}

void ac_result_free(ac_result *result) {
    if (result)
        ac_message_free(result->message);
    free(result);
}

void ac_result_hand_over(ac_result *result, ac_result **wanted) {
    if (wanted)
        *(*wanted = ac_alloc(1, sizeof *result)) = *result;
    else
        ac_message_free(result->message);
}

ac_bytes ac_value_bytes(const Aftercommit__V1__Value *value) {
    if (value->kind_case == AFTERCOMMIT__V1__VALUE__KIND_BYTES)
        return ac_message_bytes(value->bytes);
    return ac_text_bytes(value->kind_case == AFTERCOMMIT__V1__VALUE__KIND_TEXT ? value->text : NULL);
}

void ac_error_set_answer(ac_error *error, grpc_status_code code, const char *message) {
    const char *mark = strstr(message, AC_HINT_MARK);
    ac_error answer;
    ac_fail(&answer, ac_grpc_status(code), "%.*s", (int)(mark ? (size_t)(mark - message) : strlen(message)),
            message);
    if (mark)
        ac_hint(&answer, "%s", mark + strlen(AC_HINT_MARK));
    *error = answer;
}

static void copy_trailer(const ac_grpc_call *call, const char *name, char *text, size_t size) {
    ac_bytes value = ac_grpc_metadata(call, name);
    char *decoded = ac_copy(value.data, value.size);
    (void)snprintf(text, size, "%s", ac_percent_decode(decoded) ? decoded : "");
    free(decoded);
}

int64_t ac_trailer_number(const ac_grpc_call *call, const char *name) {
    char digits[24];
    int64_t number;
    copy_trailer(call, name, digits, sizeof digits);
    return ac_parse_int(digits, &number) ? number : -1;
}

ac_status ac_result_fail(ac_result *result, const ac_grpc_call *call, grpc_status_code code,
                         bool commit_was_sent, bool has_key, ac_error *error) {
    ac_error_set_answer(error, code, error->message);
    copy_trailer(call, AC_TRAILER_SQLSTATE, error->sqlstate, sizeof error->sqlstate);
    copy_trailer(call, AC_TRAILER_CONSTRAINT, error->constraint, sizeof error->constraint);
    result->code = code;
    result->failed_statement = ac_trailer_number(call, AC_TRAILER_STATEMENT);
    ac_bytes outcome = ac_grpc_metadata(call, AC_TRAILER_OUTCOME);
    if (outcome.data ? ac_bytes_equal(outcome, ac_text_bytes(AC_OUTCOME_NOT_COMMITTED))
                     : !commit_was_sent || code == GRPC_STATUS_UNIMPLEMENTED)
        return error->status;
    result->outcome = AC_MAYBE_COMMITTED;
    if (!outcome.data)
        ac_wrap(error, "the sidecar did not say whether the transaction committed");
    (void)snprintf(error->sqlstate, sizeof error->sqlstate, "08007");
    error->status = has_key ? AC_RETRY : AC_FATAL;
    return ac_hint(
        error, has_key ? "send it again with the same idempotency key to find out"
                       : "look in the database before repeating it; an idempotency key makes repeats safe");
}
