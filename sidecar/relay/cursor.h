/* How far an outbox has been published, as kept in Kafka. No I/O. */
#pragma once

#include "aftercommit/common.h"

/* Ids of outboxes, terms and batches are 16 hex digits. */
#define RELAY_ID_SIZE 17

/* An event: its batch, its transaction's index in the batch (from 1), and its number. */
typedef struct {
    int64_t batch;
    int64_t index;
    int64_t n;
} event_ref;

/* Everything up to and including `last`, or the whole of its batch if `last.index` is 0. */
typedef struct {
    event_ref last;
    char batch_id[RELAY_ID_SIZE];
    int64_t total; /* How many events that makes. */
} position;

typedef struct {
    char outbox[RELAY_ID_SIZE];
    /* Who wrote it and when, in a form that a copy of the database cannot know. */
    char term_id[RELAY_ID_SIZE];
    int64_t beat;
    position at;
    bool exact; /* It was committed together with the events, so it never trails the database. */
} cursor;

bool position_is_after(const position *a, const position *b);

/* One line of JSON, for the caller to free. */
char *cursor_encode(const cursor *mark);
/* False if the bytes are no cursor. Members that later versions add are passed over. */
bool cursor_decode(ac_bytes record, cursor *mark);

/* The commit token: outbox, batch number and batch id, with dots between. */
#define TOKEN_SIZE (2 * RELAY_ID_SIZE + 21)
void token_format(const char *outbox, int64_t batch, const char *batch_id, char token[TOKEN_SIZE]);
