/* A model of PostgreSQL, Kafka and time. The database follows the SQL in sidecar/outbox/sql. */
#pragma once

#include "relay/leader.h"

enum {
    EVENTS = 36,
    TOPICS = 3,
    KEYS = 3,
    WHOLE_TOPIC = KEYS,
    MAX_ROWS = 2048,
    MAX_TERMS = 512,
    HUGE_BYTES = 3000
};

typedef struct {
    int topic;
    int key;
    bool huge;
    bool ends_transaction;
} scripted_event;

/* A row of the event table. A place is a batch number times MAX_ROWS plus the row's own number. */
typedef struct {
    int event;
    int batch;     /* 0 while it is only stamped. */
    int index;     /* Of its transaction in the batch. */
    int64_t place; /* 0 unless it has been parked. */
    bool moved;    /* To the parked ones. */
} event_row;

typedef struct {
    bool exists;
    int64_t since; /* INT64_MAX for null. */
    int quota;
    int attempts;
    int64_t retry_ms;
} hold_row;

typedef struct {
    int id;
    const void *holder;
    int64_t beat;
    bool ended;
} term_row;

/* Plain data, so that a copy of it is a backup. */
typedef struct {
    bool committed[EVENTS];
    event_row rows[MAX_ROWS];
    int row_count;
    int batch_ids[MAX_ROWS]; /* 0 where there is no batch. */
    int last_batch;
    int done;
    int64_t total;
    hold_row holds[TOPICS][KEYS + 1];
    int64_t parked[EVENTS]; /* Each event's place, or 0. */
    term_row terms[MAX_TERMS];
    int last_term;
    bool bound;
    bool rewind_reported;
} database;

typedef struct {
    int epoch;
    int log[MAX_ROWS]; /* What a read_committed consumer sees. */
    int log_count;
    bool has_cursor;
    cursor mark;
} broker;

typedef enum { CRASH_BEFORE, CRASH_AFTER, ERROR_BEFORE, ERROR_AFTER, FREEZE, REWIND, MISHAP_COUNT } mishap;

typedef struct {
    sidecar shared;
    bool dead;
    int64_t stop_ms;
    int64_t term;
    int64_t beat;
    int64_t beat_ms;
} process;

extern struct world {
    config settings;
    unsigned seed;
    scripted_event script[EVENTS];
    int written;
    int page_rows;
    /* Until `healed`, topic 1 refuses huge events and topic 2 everything. */
    bool healed;
    bool limits_readable;
    enum { MISSING, FORBIDDEN, STALLED, TROUBLE_COUNT } trouble;
    int64_t now_ms;
    int next_id;
    int steps;
    int mishap_step;
    mishap what;
    bool rewind_due;
    database db;
    database backup;
    broker kafka;
    process *running;
} world;

extern const char *const topic_names[TOPICS];

void world_reset(unsigned seed, int delivery);
/* Starts a sidecar, and stops it after `life_ms` unless it dies first. */
void world_run_sidecar(int64_t life_ms);
void world_write(void);

/* Every call to a server is one step: it takes effect if step_begins(), and is answered by step_ends(). */
bool step_begins(void);
ac_status step_ends(ac_error *error);

void id_text(int id, char text[RELAY_ID_SIZE]);
int id_number(const char *text);
