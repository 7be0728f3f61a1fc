/* Queries on one session, sent together and cancelled when their caller gives up. After a failure, further
 * queries are dropped, so that callers need check only where they depend on a result. */
#pragma once

#include "rpc/failure.h"
#include "rpc/session.h"

typedef struct pipeline pipeline;
typedef struct query query;

typedef struct {
    ac_bytes bytes; /* Null for NULL. Text ends at its NUL. */
    Oid type;       /* 0 to let PostgreSQL infer it. */
    bool binary;
} parameter;

#define PARAMETER_TEXT(text) ((parameter){.bytes = {.data = (text)}})
#define PARAMETER_BINARY(...) ((parameter){.bytes = (__VA_ARGS__), .binary = true})

struct query {
    const char *sql;
    const parameter *parameters;
    size_t parameter_count;
    /* Optional: takes each row as it comes, then the query's last result. It may set the pipeline's refusal.
     */
    void (*read)(pipeline *line, const query *self, const PGresult *result);
    const void *source;
    void *target;
    size_t statement_number;
    enum { QUERY_PLAIN, QUERY_CLAIM, QUERY_COMMIT } kind;
    bool binary_rows;
};

struct pipeline {
    session *session;
    int64_t deadline_ms;
    bool (*is_unwanted)(void *context); /* Optional. */
    void *context;
    bool use_plans;

    failure fault;
    failure
        refusal; /* Becomes the fault once the queries behind it, which the server runs anyway, have ended. */
    size_t response_bytes;
    bool must_check;   /* What is queued may fail in the sidecar, so COMMIT must wait for its results. */
    bool reused_plan;  /* A statement ran as prepared in an earlier transaction. */
    bool role_changed; /* The caller may have taken a role that cannot use the outbox. */
    bool key_taken;    /* A QUERY_CLAIM met its key. */
    bool committed;
    bool interrupted; /* A cancel request was sent. */

    query *queued;
    size_t queued_count;
    size_t queued_capacity;
};

/* Copies the SQL and the parameters. `source` and `target` must last until the pipeline is settled. */
void pipeline_queue(pipeline *line, const query *next);
/* The same, under the sidecar's own role. */
void pipeline_queue_own(pipeline *line, const query *next);
void pipeline_queue_sql(pipeline *line, const char *sql);
/* Sends what is queued and reads its results. False if the pipeline has failed, now or before. */
bool pipeline_settle(pipeline *line);
/* Fails the pipeline if its deadline has passed or its caller has left. False if it has failed. */
bool pipeline_is_wanted(pipeline *line);
/* Counts bytes of the response, and fails the pipeline past the limit. */
bool pipeline_charge(pipeline *line, size_t bytes);
