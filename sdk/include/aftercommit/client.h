/* Part of <aftercommit.h>: writing, through the sidecar or on a connection of your own.
 *
 * Structs are meant for designated initializers: what you leave out has its default. Strings are UTF-8. No
 * function keeps a pointer to its arguments after it returns. */
#pragma once

#include <libpq-fe.h>

#include "aftercommit/endpoint.h"

/* What to write */

/* A parameter. Make it with the macros below. */
typedef struct {
    enum { AC_VALUE_TEXT, AC_VALUE_BYTES, AC_VALUE_INTEGER, AC_VALUE_REAL, AC_VALUE_FROM } kind;
    const char *text;
    ac_bytes bytes;
    int64_t integer;
    double real;
} ac_value;

/* PostgreSQL's text form of any type. NULL is SQL's NULL. */
#define AC_TEXT(value) ((ac_value){.kind = AC_VALUE_TEXT, .text = (value)})
#define AC_BYTES(data, size) ((ac_value){.kind = AC_VALUE_BYTES, .bytes = {(data), (size)}})
#define AC_INTEGER(value) ((ac_value){.kind = AC_VALUE_INTEGER, .integer = (value)})
#define AC_REAL(value) ((ac_value){.kind = AC_VALUE_REAL, .real = (value)})
#define AC_BOOLEAN(value) AC_TEXT((value) ? "true" : "false")
/* A column of the one row that the statement at an earlier index returned. */
#define AC_FROM(statement, column)                                                                           \
    ((ac_value){.kind = AC_VALUE_FROM, .text = (column), .integer = (statement)})

enum { AC_NO_ROWS = -1 };

typedef struct {
    const char *sql;
    const ac_value *params;
    size_t param_count;
    /* Fails the transaction unless this many rows are changed or returned. 0 checks nothing; see AC_NO_ROWS.
     */
    int32_t expect_rows;
} ac_statement;

/* Fills a statement's params and their count: {.sql = "...", AC_PARAMS(AC_TEXT(id), AC_INTEGER(total))}. */
#define AC_PARAMS(...)                                                                                       \
    .params = (const ac_value[]){__VA_ARGS__},                                                               \
    .param_count = sizeof((ac_value[]){__VA_ARGS__}) / sizeof(ac_value)

/* Which parts of an event come from each row of the statement at an index. */
typedef struct {
    uint32_t statement;
    const char *key_column;
    const char *id_column;
    const char *subject_column;
    const char *payload_column;
    bool row_as_json; /* Instead of `payload_column`. */
} ac_from_rows;

/* An event to emit. */
typedef struct {
    const char *topic;
    const char *type;
    const char *key; /* This or `key_bytes`; with neither, the key is null. */
    ac_bytes key_bytes;
    const char *json; /* One of these three; with none, the event is a tombstone. */
    const char *text;
    ac_bytes data;
    const char *id; /* By default a new UUID. */
    const char *subject;
    const char *content_type;
    ac_pairs headers;
    int64_t deliver_at_us;         /* Holds it back until this time, in microseconds since 1970. */
    const ac_from_rows *from_rows; /* Makes it a template for one event per row. Not for ac_emit(). */
} ac_new_event;

/* The statements run first, then the cancellations of delayed events, then the events are emitted. */
typedef struct {
    const ac_statement *statements;
    size_t statement_count;
    const ac_new_event *events;
    size_t event_count;
    const char *const *cancel_ids;
    size_t cancel_count;
} ac_work;

typedef enum { AC_DEFAULT_ISOLATION, AC_READ_COMMITTED, AC_REPEATABLE_READ, AC_SERIALIZABLE } ac_isolation;

typedef struct {
    const char *idempotency_key; /* Makes the transaction safe to repeat. */
    ac_isolation isolation;
    bool wait_until_published; /* See ac_result_publication(). */
    const char *traceparent;
    int64_t timeout_ms; /* For the whole transaction, with any wait for the sidecar. By default 30 s. */
} ac_commit_options;

/* On a connection of your own */

#define AC_EVENT_ID_SIZE 256

/* Emits the event in the connection's transaction, which a failure from the database aborts. It needs no
 * sidecar. `id` may be NULL. The connection must not be in pipeline mode. */
AC_API AC_MUST_USE ac_status ac_emit(PGconn *conn, const ac_new_event *event, char id[AC_EVENT_ID_SIZE],
                                     ac_error *error);

/* Results */

typedef struct ac_result ac_result;

typedef enum { AC_NOT_COMMITTED, AC_COMMITTED, AC_MAYBE_COMMITTED } ac_outcome;
typedef enum { AC_NOT_AWAITED, AC_PUBLISHED, AC_PENDING, AC_PARKED } ac_publication;

AC_API ac_outcome ac_result_outcome(const ac_result *result);
/* The gRPC status code, and the index of the statement that failed or else -1. */
AC_API int ac_result_code(const ac_result *result);
AC_API int64_t ac_result_failed_statement(const ac_result *result);
/* Whether an earlier call with the same idempotency key did the work. */
AC_API bool ac_result_replayed(const ac_result *result);
AC_API ac_publication ac_result_publication(const ac_result *result);
/* How many rows the statement changed or returned. */
AC_API uint64_t ac_result_row_count(const ac_result *result, size_t statement);
/* A value in PostgreSQL's text form, followed by a NUL; or the bytes of a bytea. Null for SQL's NULL and for
 * what does not exist. The result owns it, as it does the ids. */
AC_API ac_bytes ac_result_value(const ac_result *result, size_t statement, size_t row, const char *column);
AC_API size_t ac_result_event_count(const ac_result *result);
AC_API const char *ac_result_event_id(const ac_result *result, size_t event);
/* Whether the delayed event at this index of `cancel_ids` was still waiting. */
AC_API bool ac_result_cancelled(const ac_result *result, size_t index);
/* Takes NULL. */
AC_API void ac_result_free(ac_result *result);

/* Through the sidecar
 *
 * Wherever there is a `result`, it may be NULL. Otherwise it is set, on failure too, and you free it.
 * When it is not known whether a transaction committed, the error's SQLSTATE is 08007. The status is then
 * AC_RETRY if it had an idempotency key, and otherwise AC_FATAL, because a repeat could do the work twice. */

/* Thread-safe. It reconnects by itself, and calls wait for a sidecar that is restarting. Do not use it across
 * fork(). */
typedef struct ac_client ac_client;

/* Waits up to `timeout_ms` until the sidecar takes writes. `endpoint` may be NULL for the defaults. */
AC_API AC_MUST_USE ac_status ac_connect(const ac_endpoint *endpoint, int64_t timeout_ms, ac_client **client,
                                        ac_error *error);
/* Waits for asynchronous commits. Free transactions and imports first. Takes NULL. */
AC_API void ac_client_free(ac_client *client);

/* Runs the work in one transaction. AC_OK means that it committed. `options` may be NULL. */
AC_API AC_MUST_USE ac_status ac_commit(ac_client *client, const ac_work *work,
                                       const ac_commit_options *options, ac_result **result, ac_error *error);

/* `error` is NULL if the transaction committed. Both arguments are borrowed. It runs on the client's one
 * thread, so of the client's functions it may call only ac_commit_async(). */
typedef void ac_commit_done(const ac_result *result, const ac_error *error, void *context);

/* Returns at once. If it returns AC_OK, `done` is called exactly once. Commits in flight together have no
 * order. */
AC_API AC_MUST_USE ac_status ac_commit_async(ac_client *client, const ac_work *work,
                                             const ac_commit_options *options, ac_commit_done *done,
                                             void *context, ac_error *error);

/* An interactive transaction, for one thread at a time. After a failed step, only
 * ac_transaction_rollback_to() and ac_transaction_free() are of use. */
typedef struct ac_transaction ac_transaction;

AC_API AC_MUST_USE ac_status ac_transaction_begin(ac_client *client, const ac_commit_options *options,
                                                  ac_transaction **transaction, ac_error *error);
/* Whether a transaction with this idempotency key had already committed. Then there is nothing to do. */
AC_API bool ac_transaction_replayed(const ac_transaction *transaction);
AC_API AC_MUST_USE ac_status ac_transaction_execute(ac_transaction *transaction, const ac_work *work,
                                                    ac_result **result, ac_error *error);
AC_API AC_MUST_USE ac_status ac_transaction_savepoint(ac_transaction *transaction, const char *name,
                                                      ac_error *error);
AC_API AC_MUST_USE ac_status ac_transaction_rollback_to(ac_transaction *transaction, const char *name,
                                                        ac_error *error);
AC_API AC_MUST_USE ac_status ac_transaction_release(ac_transaction *transaction, const char *name,
                                                    ac_error *error);
AC_API AC_MUST_USE ac_status ac_transaction_commit(ac_transaction *transaction, ac_result **result,
                                                   ac_error *error);
/* Rolls back unless it has committed. Takes NULL. */
AC_API void ac_transaction_free(ac_transaction *transaction);

/* A long series of items, committed in small transactions. For one thread at a time. After any failure, open
 * it again with the same key. */
typedef struct ac_import ac_import;

typedef struct {
    const char *key;
    /* If set, you go on from the item at index ac_import_committed(). Otherwise you add all items from the
     * first, and the sidecar checks and skips those that have committed. */
    bool from_committed;
    uint32_t batch_size; /* The most items in one transaction. By default 500. */
    const char *traceparent;
    int64_t timeout_ms; /* How long any one function may wait. By default 60 s. */
} ac_import_options;

AC_API AC_MUST_USE ac_status ac_import_open(ac_client *client, const ac_import_options *options,
                                            ac_import **import, ac_error *error);
/* Blocks while the sidecar is behind. Adding hundreds at a time is fastest. Items cannot cancel events. */
AC_API AC_MUST_USE ac_status ac_import_add(ac_import *import, const ac_work *items, size_t count,
                                           ac_error *error);
/* Waits until every item has committed. */
AC_API AC_MUST_USE ac_status ac_import_finish(ac_import *import, ac_error *error);
/* How many items are known to have committed. After a refused item it is that item's index. */
AC_API uint64_t ac_import_committed(const ac_import *import);
/* Takes NULL. */
AC_API void ac_import_free(ac_import *import);
