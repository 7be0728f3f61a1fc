/* Writing through libpq with prepared statements. `sql` stores an event from topic, key, type and payload. */
#include <libpq-fe.h>
#include <stdlib.h>

#include "program.h"
#include "writer.h"

enum { PIPELINE_DEPTH = 256 };

typedef struct {
    PGconn *conn;
    int open_syncs;
} session;

static void expect(PGconn *conn, PGresult *result) {
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK)
        die("%s", PQerrorMessage(conn));
    PQclear(result);
}

static void open_session(writer *self) {
    session *own = self->link = ac_alloc(1, sizeof *own);
    own->conn = PQconnectdb(option_text("url", NULL));
    expect(own->conn, PQprepare(own->conn, "event", option_text("sql", NULL), 0, NULL));
    if (self->with_row)
        expect(own->conn, PQprepare(own->conn, "row", INSERT_ORDER, 0, NULL));
}

static void close_session(writer *self) {
    PQfinish(((session *)self->link)->conn);
    free(self->link);
}

#define EVENT_VALUES(event)                                                                                  \
    4, (const char *[]) {                                                                                    \
        (event)->topic, (event)->key, EVENT_TYPE, (event)->payload                                           \
    }

/* A round trip for each statement, as an application makes them. */
static void write_stepwise(writer *self) {
    PGconn *conn = ((session *)self->link)->conn;
    bool block = self->with_row || self->per_txn > 1;
    if (block)
        expect(conn, PQexec(conn, "begin"));
    else
        writer_committing(self);
    for (const order *event = self->orders; event < self->orders + self->per_txn; event++) {
        if (self->with_row)
            expect(conn, PQexecPrepared(conn, "row", 2, (const char *[]){event->number, event->key}, NULL,
                                        NULL, 0));
        expect(conn, PQexecPrepared(conn, "event", EVENT_VALUES(event), NULL, NULL, 0));
    }
    if (block) {
        writer_committing(self);
        expect(conn, PQexec(conn, "commit"));
    }
}

const way sql_way = {"sql", open_session, write_stepwise, close_session};

static void open_pipeline(writer *self) {
    open_session(self);
    PGconn *conn = ((session *)self->link)->conn;
    expect(conn, PQexec(conn, "set synchronous_commit = off"));
    PQenterPipelineMode(conn);
}

static void collect(session *own) {
    while (own->open_syncs) {
        PGresult *result = PQgetResult(own->conn);
        if (PQresultStatus(result) == PGRES_PIPELINE_SYNC) {
            own->open_syncs--;
            PQclear(result);
        } else if (result || PQstatus(own->conn) != CONNECTION_OK) {
            expect(own->conn, result);
        }
    }
}

/* For filling a backlog: it waits neither for answers nor for the disk. */
static void write_pipelined(writer *self) {
    session *own = self->link;
    for (const order *event = self->orders; event < self->orders + self->per_txn; event++)
        PQsendQueryPrepared(own->conn, "event", EVENT_VALUES(event), NULL, NULL, 0);
    writer_committing(self);
    PQpipelineSync(own->conn);
    if (++own->open_syncs * self->per_txn >= PIPELINE_DEPTH)
        collect(own);
}

static void close_pipeline(writer *self) {
    collect(self->link);
    close_session(self);
}

const way pipeline_way = {"pipeline", open_pipeline, write_pipelined, close_pipeline};
