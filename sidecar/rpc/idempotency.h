/* Idempotency keys, which commit with their transaction. */
#pragma once

#include "pg/value.h"
#include "rpc/digest.h"
#include "rpc/pipeline.h"

/* Waits for an open transaction with the same key. If one has committed, the pipeline fails with `key_taken`.
 */
void idempotency_claim(pipeline *line, const char *key, const digest *asked);
/* For a claimed key. */
void idempotency_store(pipeline *line, const char *key, const Aftercommit__V1__CommitResponse *response);

/* The keys of calls that share a transaction. Start with {0}. */
typedef struct {
    ac_pg_array keys;
    ac_pg_array digests;
    ac_pg_array responses;
} idempotency_batch;

void idempotency_add(idempotency_batch *batch, const char *key, const digest *asked,
                     const Aftercommit__V1__CommitResponse *response);
/* Claims and stores them all, failing rather than wait for another transaction. Frees the batch. */
void idempotency_queue(idempotency_batch *batch, pipeline *line);

/* After `key_taken`: the first response, for the caller to free; or NULL, with a new fault in `line`. */
Aftercommit__V1__CommitResponse *idempotency_replay(pipeline *line, session_pool *pool, const char *key,
                                                    const digest *asked);
