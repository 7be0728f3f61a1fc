/* Writes `events` events, or for `ms`, or until SIGTERM; at `rate` transactions a second, or flat out. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "program.h"
#include "writer.h"

typedef struct {
    const way *way;
    int64_t events;
    int64_t duration_us;
    int64_t rate;
    pthread_barrier_t connected;
} plan;

typedef struct {
    plan *plan;
    writer writer;
    pthread_t thread;
    int64_t written;
    timings calls;
} worker;

void writer_committing(writer *self) {
    int64_t now_us = ac_now_us();
    for (int64_t i = 0; i < self->per_txn; i++)
        self->work->ledger->sent_us[self->first + i * self->work->writers] = now_us;
}

/* The schedule is fixed, so a writer that was held up catches up. False when the run is over. */
static bool await_turn(const plan *run, const writer *self, int64_t began_us) {
    if (run->rate) {
        int64_t writers = self->work->writers;
        int64_t turn = self->first / writers / self->per_txn * writers + self->first % writers;
        int64_t early_us = began_us + turn * 1000000 / run->rate - ac_now_us();
        if (early_us > 0)
            usleep((useconds_t)early_us);
    }
    return self->first < run->events && !stop_requested() && ac_now_us() - began_us < run->duration_us;
}

static void *work_through(void *argument) {
    worker *self = argument;
    writer *out = &self->writer;
    const workload *work = out->work;
    int64_t most = out->per_txn;
    out->orders = ac_alloc((size_t)most, sizeof(order));
    self->plan->way->open(out);
    pthread_barrier_wait(&self->plan->connected);
    atomic_compare_exchange_strong(&work->ledger->began_us, &(int64_t){0}, ac_now_us());
    for (; await_turn(self->plan, out, work->ledger->began_us); out->first += most * work->writers) {
        out->per_txn = AC_MIN(most, (self->plan->events - out->first + work->writers - 1) / work->writers);
        for (int64_t i = 0; i < out->per_txn; i++)
            workload_order(work, out->first + i * work->writers, &out->orders[i]);
        int64_t began_us = ac_now_us();
        self->plan->way->write(out);
        timings_add(&self->calls, ac_now_us() - began_us);
        self->written += out->per_txn;
    }
    self->plan->way->close(out);
    for (int64_t i = 0; i < most; i++)
        free(out->orders[i].payload);
    free(out->orders);
    return NULL;
}

static const way *way_named(const char *name) {
    static const way *const ways[] = {&sql_way,    &pipeline_way, &commit_way, &transact_way,
                                      &import_way, &check_way,    &file_way};
    for (size_t i = 0; i < AC_COUNT(ways); i++)
        if (strcmp(ways[i]->name, name) == 0)
            return ways[i];
    die("way: there is no \"%s\"", name);
}

void write_command(void) {
    workload work = workload_open();
    plan run = {.way = way_named(option_text("way", "sql")),
                .events = AC_MIN(option_int("events", MAX_EVENTS), MAX_EVENTS),
                .duration_us = option_int("ms", INT32_MAX) * 1000,
                .rate = option_int("rate", 0)};
    pthread_barrier_init(&run.connected, NULL, (unsigned)work.writers);
    worker *workers = ac_alloc((size_t)work.writers, sizeof *workers);
    for (int64_t i = 0; i < work.writers; i++) {
        workers[i].plan = &run;
        workers[i].writer = (writer){
            .work = &work, .with_row = option_int("row", 0), .per_txn = option_int("per_txn", 1), .first = i};
        workers[i].thread = ac_thread_start("writer", work_through, &workers[i]);
    }
    int64_t written = 0;
    for (int64_t i = 0; i < work.writers; i++) {
        pthread_join(workers[i].thread, NULL);
        written += workers[i].written;
    }
    double seconds = (double)(ac_now_us() - work.ledger->began_us) / 1e6;
    work.ledger->total = written;
    timings calls = {0};
    for (int64_t i = 0; i < work.writers; i++) {
        for (size_t call = 0; call < workers[i].calls.count; call++)
            timings_add(&calls, workers[i].calls.us[call]);
        free(workers[i].calls.us);
    }
    printf("{\"events\": %" PRId64 ", \"seconds\": %.6f", written, seconds);
    timings_report(&calls, "call_");
    puts("}");
    free(workers);
}
