/* Why a call failed, and how its caller is told. */
#pragma once

#include "grpc/server.h"

/* Start with {0}. Only GRPC_STATUS_UNKNOWN means that the transaction may have committed. */
typedef struct {
    grpc_status_code code;
    ac_error error;
    size_t statement_number; /* The culprit's index plus one, or 0. */
    uint64_t item_number;    /* The same for an item of an import. */
} failure;

/* The first failure stays. */
AC_PRINTF(3) void failure_set(failure *fault, grpc_status_code code, const char *format, ...);
grpc_status_code failure_code_of(const char *sqlstate);

/* The text for the caller, who frees it. */
char *failure_message(const failure *fault);
void failure_finish(const failure *fault, ac_grpc_call *call);
