/* A transaction for a caller: begun, filled and ended on a pipeline. */
#pragma once

#include "rpc/emitter.h"
#include "rpc/request.h"

/* `line` has its deadline and `use_plans` set. False if no session could be had; then nothing is left to end.
 */
bool transaction_begin(pipeline *line, session_pool *pool, Aftercommit__V1__Isolation isolation);

/* Queues the statements and cancellations, and adds the events to `events`. `response` is empty, and is
 * complete once the pipeline has settled. */
void transaction_add(pipeline *line, const work *order, call_trace context, emitter *events,
                     Aftercommit__V1__CommitResponse *response);

/* Commits, unless the pipeline has failed. `line->committed` says whether it did. */
void transaction_commit(pipeline *line);
/* Rolls back unless committed, and gives the session back without any state. */
void transaction_end(pipeline *line, session_pool *pool);

/* Runs a query for one key, FOR SHARE, in a transaction of its own. Gives the binary row, or NULL if there is
 * none or `line->committed` is false. The lock makes the commit wait for the synchronous standbys, so that a
 * row which a failover could still lose is never reported as committed. */
PGresult *transaction_find(pipeline *line, session_pool *pool, const char *sql, const char *key);

/* Whether a failed transaction is worth running again at once: it met a stale plan or a demoted server. */
bool transaction_deserves_retry(const pipeline *line);
/* A pipeline's `is_unwanted` for a call. */
bool transaction_caller_left(void *call);
/* When to give up on a call, which leaves time to answer before the caller's own deadline. */
int64_t transaction_deadline_ms(const ac_grpc_call *call, int64_t limit_ms);
