/* The places that can be asked. Each fills zeroed answers once, and leaves them zeroed if it fails. */
#pragma once

#include "aftercommit/check.h"
#include "base/error.h"
#include "pg/pool.h"

/* A batch of lookups whose limits have been checked. Tokens are NULL or valid text. */
typedef struct {
    const ac_entity *entity;
    const ac_lookup *lookups;
    size_t count;
    int64_t timeout_ms;
} ac_question;

typedef ac_status ac_check_source(void *source, const ac_question *question, ac_answer *answers,
                                  ac_error *error);

/* `source` is a PGconn. */
ac_check_source ac_check_ask_connection;
/* `source` is an ac_pg_pool. The transaction is read-only. */
ac_check_source ac_check_ask_pool;
/* `source` is an ac_grpc_channel to an Owner.Check listener. */
ac_check_source ac_check_ask_owner;
