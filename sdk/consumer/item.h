/* An event on its way through the engine. */
#pragma once

#include <stdatomic.h>
#include <uthash.h>

#include "consumer/event.h"

typedef enum {
    AC_FATE_OPEN, /* Still to be run. */
    /* Finished, and the database knows it. */
    AC_FATE_COMMITTED,
    AC_FATE_DUPLICATE,
    /* Finished, and its key waits until that is recorded. */
    AC_FATE_DONE,
    AC_FATE_SKIPPED_ABSENT,
    AC_FATE_SKIPPED_STATE,
    /* To be parked in this state. */
    AC_FATE_WAITING,
    AC_FATE_DEAD,
    AC_FATE_HELD,
    AC_FATE_ACTIVE,
} ac_fate;

/* What a handler said about one call. */
struct ac_attempt {
    const atomic_bool *cancelled;
    bool blamed; /* It gave a reason. */
    bool interrupted;
    ac_verdict verdict;
    int64_t after_ms;
    char *reason;
};

/* While a worker has it, the first three groups of members are that worker's; the last is the schedule's. */
typedef struct ac_item {
    ac_event *event;
    int64_t scope;
    size_t track; /* Its partition's place in the assignment. */
    int position; /* Its partition's row in inbox_positions. */

    int attempts; /* Those that are over. */
    int interruptions;
    size_t share; /* The most events that its transaction may hold. */
    bool alone;   /* No other handler may run beside it. */

    ac_fate fate;
    bool failed;      /* An attempt was used since it was last parked. */
    int64_t delay_ms; /* If waiting; negative leaves it to the database. */
    struct ac_attempt attempt;

    bool stored;  /* It has a row in inbox_parked. */
    bool loose;   /* It keeps no order with other events. */
    bool taken;   /* A worker has it. */
    bool indexed; /* It is in the table of identities. */
    struct ac_lane *lane;
    struct ac_item *prev, *next;   /* In its lane. */
    struct ac_item *older, *newer; /* Among its partition's events that only Kafka has. */
    UT_hash_handle hh;
    size_t identity_size;
    char identity[]; /* The scope and the id. */
} ac_item;

typedef struct {
    ac_item **at;
    size_t count;
    size_t capacity;
} ac_items;

/* Takes over the event. */
ac_item *ac_item_new(ac_event *event, size_t track, int position);
void ac_item_free(ac_item *item);
size_t ac_item_size(const ac_item *item);
bool ac_item_needs_recording(const ac_item *item);
bool ac_item_needs_parking(const ac_item *item);

/* Readies the event for a handler. */
void ac_item_begin_attempt(ac_item *item, const atomic_bool *cancelled);
/* Keeps the start of `reason`, as text that PostgreSQL takes. */
void ac_item_set_reason(ac_item *item, const char *reason);

void ac_items_add(ac_items *items, ac_item *item);
/* Frees the list, leaving it empty; the second frees the items too. */
void ac_items_drop(ac_items *items);
void ac_items_free(ac_items *items);
