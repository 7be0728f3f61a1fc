/* Writing through the sidecar at `socket`, with the C SDK. All threads share one client. */
#include <aftercommit.h>
#include <pthread.h>
#include <stdlib.h>

#include "program.h"
#include "writer.h"

/* The current transaction, as the SDK takes it. */
typedef struct {
    ac_statement *statements;
    ac_value (*params)[2];
    ac_new_event *events;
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
                   .events = ac_alloc(count, sizeof *own->events)};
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
        own->events[i] = (ac_new_event){
            .topic = event->topic, .type = EVENT_TYPE, .key = event->key, .text = event->payload};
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
    must(ac_commit(client, &work, NULL, NULL, &error), &error);
}

const way commit_way = {"commit", open_draft, write_commit, close_draft};
