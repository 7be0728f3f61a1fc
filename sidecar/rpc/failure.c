#include "rpc/failure.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "client/trailers.h"
#include "grpc/channel.h"

void failure_set(failure *fault, grpc_status_code code, const char *format, ...) {
    if (fault->code != GRPC_STATUS_OK)
        return;
    char message[sizeof fault->error.message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fault->code = code;
    ac_fail(&fault->error, ac_grpc_status(code), "%s", message);
}

grpc_status_code failure_code_of(const char *sqlstate) {
    static const struct {
        const char *prefixes;
        grpc_status_code code;
    } table[] = {
        {"23505", GRPC_STATUS_ALREADY_EXISTS},
        {"42501 AC001", GRPC_STATUS_PERMISSION_DENIED},
        {"40 55P03", GRPC_STATUS_ABORTED},
        {"57014 25P03", GRPC_STATUS_DEADLINE_EXCEEDED},
        {"08P01 0A 22 25001 2D 3B 3F 42 54 AC", GRPC_STATUS_INVALID_ARGUMENT},
        {"53", GRPC_STATUS_RESOURCE_EXHAUSTED},
        {"08 25006 57 58", GRPC_STATUS_UNAVAILABLE},
        {"XX", GRPC_STATUS_INTERNAL},
    };
    for (size_t i = 0; i < AC_COUNT(table); i++) {
        for (const char *prefix = table[i].prefixes; *prefix; prefix += strspn(prefix, " ")) {
            size_t size = strcspn(prefix, " ");
            if (strncmp(sqlstate, prefix, size) == 0)
                return table[i].code;
            prefix += size;
        }
    }
    return GRPC_STATUS_FAILED_PRECONDITION;
}

char *failure_message(const failure *fault) {
    ac_buffer text = {0};
    if (fault->item_number)
        ac_buffer_printf(&text, "item %" PRIu64 ": ", fault->item_number - 1);
    if (fault->statement_number)
        ac_buffer_printf(&text, "statements[%zu]: ", fault->statement_number - 1);
    ac_buffer_add_text(&text, fault->error.message);
    if (*fault->error.sqlstate)
        ac_buffer_printf(&text, " (SQLSTATE %s)", fault->error.sqlstate);
    if (*fault->error.hint)
        ac_buffer_printf(&text, AC_HINT_MARK "%s", fault->error.hint);
    return text.data;
}

void failure_finish(const failure *fault, ac_grpc_call *call) {
    char *message = failure_message(fault);
    char *statement = fault->statement_number ? ac_format("%zu", fault->statement_number - 1) : NULL;
    char *item = fault->item_number ? ac_format("%" PRIu64, fault->item_number - 1) : NULL;
    const ac_pair trailers[] = {
        {AC_TRAILER_OUTCOME,
         fault->code == GRPC_STATUS_UNKNOWN ? AC_OUTCOME_UNKNOWN : AC_OUTCOME_NOT_COMMITTED},
        {AC_TRAILER_SQLSTATE, *fault->error.sqlstate ? fault->error.sqlstate : NULL},
        {AC_TRAILER_CONSTRAINT, *fault->error.constraint ? fault->error.constraint : NULL},
        {AC_TRAILER_STATEMENT, statement},
        {AC_TRAILER_ITEM, item},
    };
    ac_grpc_finish(call, fault->code, message, (ac_pairs){trailers, AC_COUNT(trailers)});
    free(message);
    free(statement);
    free(item);
}
