/* Part of <aftercommit.h>: asking whether the row that an event is about exists. See docs/checks.md. */
#pragma once

#include <libpq-fe.h>

#include "aftercommit/common.h"
#include "aftercommit/endpoint.h"

#define AC_CHECK_MAX_LOOKUPS 1000
#define AC_CHECK_MAX_ID_BYTES 4096

typedef enum {
    AC_UNKNOWN, /* No such row, and no token of this database's history to say whether it should be there. */
    AC_PRESENT,
    AC_NOT_YET, /* The reader is behind the token, so whatever it has may be stale. */
    AC_ABSENT,  /* The reader is past the token and has no such row: it was deleted, or may still come. */
} ac_presence;

/* What to look for. Lists of columns are comma-separated. Names are exact: neither folded nor quoted. */
typedef struct {
    const char *name;       /* Through the owner's sidecar: the name in its `entities`. */
    const char *table;      /* On a database: a table or view, with or without its schema. */
    const char *id_columns; /* On a database; NULL means "id". */
    const char *columns;    /* On a database: those to return, besides the ones in `when`. May be NULL. */
    /* The state check: each column named here must have, as text, one of the values given for it. */
    ac_pairs when;
} ac_entity;

typedef struct {
    const char *id;    /* As text. With several id columns, a JSON array of the parts: ["eu", 42]. */
    const char *token; /* The record's ce_committoken header, or NULL. */
} ac_lookup;

/* Release it with ac_answer_clear(). It may be moved by assignment. */
typedef struct {
    ac_presence presence;
    bool matches;     /* Present, and passes the state check if there is one. */
    ac_pairs columns; /* If present: the columns that are not null, as text. */
} ac_answer;

/* How long to keep asking before settling for an answer. NULL or {0} asks once. */
typedef struct {
    int64_t timeout_ms;
    bool for_row; /* Wait while absent or unknown too, not only while not yet. */
    /* Optional: asked between tries; true ends the wait early. */
    bool (*is_cancelled)(void *context);
    void *context;
} ac_check_wait;

/* Where to ask: either the owner's sidecar, or one or both of its databases. */
typedef struct {
    ac_database primary;
    /* Asked first. What it cannot vouch for, or everything while it is down, goes to `primary` if set. */
    ac_database replica;
    size_t connections; /* To each database; 0 means 4. */

    ac_endpoint owner; /* The owner's Owner.Check listener; used if it has an address. */

    int64_t timeout_ms; /* For one round trip; 0 means 5 seconds. */
} ac_checker_options;

/* Thread-safe. */
typedef struct ac_checker ac_checker;

/* Connects on first use. What `options` points to must outlive the checker. */
AC_API AC_MUST_USE ac_status ac_checker_new(const ac_checker_options *options, ac_checker **checker,
                                            ac_error *error);
AC_API void ac_checker_free(ac_checker *checker);

/* Fills one answer for each of `count` lookups, in one round trip. On failure the answers hold nothing:
 * AC_RETRY if the server cannot be reached, AC_REJECT if an id does not fit its column (ask singly to find
 * which), AC_FATAL if the entity, a grant or the credential is wrong. */
AC_API AC_MUST_USE ac_status ac_check(ac_checker *checker, const ac_entity *entity, const ac_lookup *lookups,
                                      size_t count, const ac_check_wait *wait, ac_answer *answers,
                                      ac_error *error);

/* The same on the caller's connection, inside its transaction if it has one: tokens and rows are read in one
 * snapshot. As with any statement, a failure aborts that transaction. A connection that is silent for 30
 * seconds is shut down. Waiting only helps under READ COMMITTED. */
AC_API AC_MUST_USE ac_status ac_check_on(PGconn *conn, const ac_entity *entity, const ac_lookup *lookups,
                                         size_t count, const ac_check_wait *wait, ac_answer *answers,
                                         ac_error *error);

/* The column's value, borrowed from `answer`; NULL if it is null or was not asked for. */
AC_API const char *ac_answer_column(const ac_answer *answer, const char *name);
/* Leaves the answer zeroed. */
AC_API void ac_answer_clear(ac_answer *answer);
/* "present", "not_yet", "absent" or "unknown". */
AC_API const char *ac_presence_name(ac_presence presence);
