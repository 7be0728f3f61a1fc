/* Writing through the sidecar at `socket`, with the C SDK. All threads share one client. */
#include <aftercommit.h>
#include <grpc/status.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "program.h"
#include "writer.h"

enum { OVERLOAD_PAUSE_US = 200000 };

/* The current transaction, as the SDK takes it. */
typedef struct {
    ac_statement *statements;
    ac_value (*params)[2];
    ac_new_event *events;
    int64_t delay_us;
    ac_import *import;
} draft;

static ac_client *client;

static void connect_client(void) {
    ac_error error;
    must(ac_connect(&(ac_endpoint){.address = option_text("socket", NULL)}, 60000, &client, &error), &error);
}

static void open_draft(writer *self) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, connect_client);
    size_t count = (size_t)self->per_txn;
    draft *own = self->link = ac_alloc(1, sizeof *own);
    *own = (draft){.statements = ac_alloc(count, sizeof *own->statements),
                   .params = ac_alloc(count, sizeof *own->params),
                   .events = ac_alloc(count, sizeof *own->events),
                   .delay_us = option_int("delay_ms", 0) * 1000};
}

static void close_draft(writer *self) {
    draft *own = self->link;
    free(own->statements);
    free(own->params);
    free(own->events);
    free(own);
}

static ac_work fill_draft(writer *self) {
    draft *own = self->link;
    for (int64_t i = 0; i < self->per_txn; i++) {
        const order *event = &self->orders[i];
        own->params[i][0] = AC_TEXT(event->number);
        own->params[i][1] = AC_TEXT(event->key);
        own->statements[i] = (ac_statement){.sql = INSERT_ORDER, .params = own->params[i], .param_count = 2};
        own->events[i] = (ac_new_event){.topic = event->topic,
                                        .type = EVENT_TYPE,
                                        .key = event->key,
                                        .text = event->payload,
                                        .deliver_at_us = own->delay_us ? ac_wall_us() + own->delay_us : 0};
    }
    return (ac_work){.statements = own->statements,
                     .statement_count = self->with_row ? (size_t)self->per_txn : 0,
                     .events = own->events,
                     .event_count = (size_t)self->per_txn};
}

static void write_commit(writer *self) {
    ac_work work = fill_draft(self);
    ac_error error;
    writer_committing(self);
    for (bool overloaded = true; overloaded;) {
        ac_result *result;
        ac_status status = ac_commit(client, &work, NULL, &result, &error);
        overloaded = ac_result_code(result) == GRPC_STATUS_RESOURCE_EXHAUSTED;
        ac_result_free(result);
        if (overloaded)
            usleep(OVERLOAD_PAUSE_US);
        else
            must(status, &error);
    }
}

const way commit_way = {"commit", open_draft, write_commit, close_draft};

static ac_work part_of(const ac_work *whole, size_t first, size_t most) {
    size_t count = AC_MIN(most, whole->event_count - first);
    return (ac_work){.statements = whole->statements + first,
                     .statement_count = whole->statement_count ? count : 0,
                     .events = whole->events + first,
                     .event_count = count};
}

/* A step for every `per_step` events. */
static void write_transact(writer *self) {
    ac_work whole = fill_draft(self);
    size_t per_step = (size_t)option_int("per_step", 1);
    ac_transaction *transaction;
    ac_error error;
    must(ac_transaction_begin(client, NULL, &transaction, &error), &error);
    for (size_t i = 0; i < whole.event_count; i += per_step) {
        ac_work step = part_of(&whole, i, per_step);
        must(ac_transaction_execute(transaction, &step, NULL, &error), &error);
    }
    writer_committing(self);
    must(ac_transaction_commit(transaction, NULL, &error), &error);
    ac_transaction_free(transaction);
}

const way transact_way = {"transact", open_draft, write_transact, close_draft};

static void open_import(writer *self) {
    open_draft(self);
    char *key = ac_format("writer-%d", (int)self->first);
    ac_error error;
    must(ac_import_open(client, &(ac_import_options){.key = key}, &((draft *)self->link)->import, &error),
         &error);
    free(key);
}

/* An item for every `per_step` events. */
static void write_import(writer *self) {
    ac_work whole = fill_draft(self);
    size_t per_step = (size_t)option_int("per_step", 1);
    ac_work *items = ac_alloc(whole.event_count, sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < whole.event_count; i += per_step)
        items[count++] = part_of(&whole, i, per_step);
    ac_error error;
    writer_committing(self);
    must(ac_import_add(((draft *)self->link)->import, items, count, &error), &error);
    free(items);
}

static void close_import(writer *self) {
    draft *own = self->link;
    ac_error error;
    must(ac_import_finish(own->import, &error), &error);
    ac_import_free(own->import);
    close_draft(self);
}

const way import_way = {"import", open_import, write_import, close_import};
