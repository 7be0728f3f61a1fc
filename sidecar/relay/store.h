/* The relay's calls to PostgreSQL, on one connection of one thread. After any failure the term is over. */
#pragma once

#include "relay/page.h"
#include "runtime/sidecar.h"

typedef struct store store;

typedef struct {
    int64_t no;
    char id[RELAY_ID_SIZE];
} term;

typedef enum { STOP_NONE, STOP_CLONE, STOP_CLUSTER, STOP_CURSOR } stop_kind;

/* The outbox and its lease, as anyone may read them. */
typedef struct {
    char id[RELAY_ID_SIZE];
    char cluster_id[128];   /* Empty until a cursor has been written. */
    char cursor_topic[256]; /* Likewise. */
    /* In a resumed clone, the names that it must not use. */
    char original_topic[256];
    char original_transactional_id[256];
    bool resumed;
    stop_kind stop;
    char stop_reason[512];
    position done; /* The newest done batch. */
    int64_t oldest_batch;
    int64_t term; /* 0 if there never was one. */
    int64_t beat;
    int64_t lease_ms;
    bool lease_is_free; /* It was given up, or is this sidecar's. */
} outbox_state;

/* Where and as whom a sidecar publishes. */
typedef struct {
    const char *cluster_id;
    const char *cursor_topic;
    const char *transactional_id;
} kafka_names;

/* What the database knows of a cursor. */
typedef struct {
    bool term;
    bool batch; /* With all that was parked up to the cursor. */
} cursor_trace;

typedef struct {
    event_ref event;
    bool whole_topic;
    char reason[256];
} hold;

/* Connects when first needed, and again after a failure. `sidecar_id` must outlive it. */
store *store_new(const sidecar *owner, const char *sidecar_id);
void store_free(store *self);

AC_MUST_USE ac_status store_read_state(store *self, outbox_state *state, ac_error *error);
/* `granted->no` is 0 if the lease has moved since `seen`. Later calls act for this term. */
AC_MUST_USE ac_status store_take_lease(store *self, const outbox_state *seen, term *granted, ac_error *error);
AC_MUST_USE ac_status store_check_lease(store *self, ac_error *error);
/* Best effort: the lease runs out anyway. */
void store_end_lease(store *self);

AC_MUST_USE ac_status store_trace_cursor(store *self, const cursor *mark, cursor_trace *trace,
                                         ac_error *error);
AC_MUST_USE ac_status store_stop(store *self, stop_kind kind, const char *reason, ac_error *error);
/* Records where the cursor is kept, and lifts any stop. */
AC_MUST_USE ac_status store_bind(store *self, const kafka_names *names, ac_error *error);
AC_MUST_USE ac_status store_skip_batches(store *self, int64_t lost, ac_error *error);
/* Logs a warning and keeps it for `status`. */
AC_MUST_USE ac_status store_report(store *self, const char *kind, const char *subject, const char *message,
                                   ac_error *error);
/* `*before` is the topic's earlier number of partitions if that has changed, or else 0. */
AC_MUST_USE ac_status store_note_topic(store *self, const char *topic, int partitions, int *before,
                                       ac_error *error);
AC_MUST_USE ac_status store_hold(store *self, const hold *holds, size_t count, ac_error *error);

AC_MUST_USE ac_status store_has_work(store *self, const position *after, bool *work, ac_error *error);
/* Starts to fetch the page that follows `after`, sealing a batch if need be. If `published` is the end of a
 * batch, it marks the batches up to there as done; with `max_rows` 0 that is all. The next call must be
 * store_receive_page(). */
void store_request_page(store *self, const position *after, const position *published, int max_rows);
AC_MUST_USE ac_status store_receive_page(store *self, page *received, ac_error *error);
/* Now and then, raises the position from which stamps are looked for. */
AC_MUST_USE ac_status store_raise_floor(store *self, int64_t *floor, ac_error *error);
