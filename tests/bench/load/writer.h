/* One of the threads of `bench-load write`, and the ways in which it can write. */
#pragma once

#include "workload.h"

#define INSERT_ORDER "insert into orders (id, customer, total) values ($1, $2, 99.90)"

typedef struct {
    const workload *work;
    bool with_row;   /* Each event goes with a row in `orders`. */
    int64_t per_txn; /* Events in a transaction. */
    int64_t first;   /* The current transaction's first event. */
    order *orders;   /* The current transaction's events. */
    void *link;      /* The way's own. */
} writer;

typedef struct {
    const char *name;
    void (*open)(writer *self);
    /* Writes the current transaction, and calls writer_committing() just before its commit. */
    void (*write)(writer *self);
    /* Waits for what is outstanding. */
    void (*close)(writer *self);
} way;

void writer_committing(writer *self);

extern const way sql_way, pipeline_way, commit_way, transact_way, import_way, check_way, file_way;
