#include "rpc/publication.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "pg/query.h"
#include "pg/value.h"
#include "rpc/bounds.h"

#define PUBLICATION(name) AFTERCOMMIT__V1__PUBLICATION__PUBLICATION_##name

enum { FIRST_PAUSE_MS = 1, LONGEST_PAUSE_MS = 50, QUERY_MS = 2000, IDLE_MS = 86400000, NO_HORIZON = -1 };

typedef struct waiter {
    publication_wish wish;
    int64_t number;
    int64_t horizon;
    bool confirming; /* This is its second horizon. */
    struct waiter *prev, *next;
} waiter;

/* One thread asks the database. Another keeps the deadlines, whatever the first is stuck in. */
struct publication_desk {
    session_pool *pool;
    pthread_t asker;
    pthread_t timer;
    ac_bell ask_bell;
    ac_bell timer_bell;
    pthread_mutex_t mutex; /* Guards the rest. */
    waiter *waiters;
    size_t count;
    int64_t last_number;
    bool closed;
};

static void dismiss(publication_desk *desk, waiter *done, Aftercommit__V1__Publication publication) {
    DL_DELETE(desk->waiters, done); // NOLINT(clang-analyzer-core.NullDereference): `done` is in the list.
    desk->count--;
    done->wish.answer(done->wish.call, publication, done->wish.context);
    free((void *)done->wish.ids.data);
    free(done);
}

static void *keep_deadlines(void *argument) {
    publication_desk *desk = argument;
    for (int64_t pause_ms = IDLE_MS; ac_bell_wait(&desk->timer_bell, pause_ms);) {
        pthread_mutex_lock(&desk->mutex);
        pause_ms = desk->waiters ? LONGEST_PAUSE_MS : IDLE_MS;
        waiter *each;
        waiter *next;
        DL_FOREACH_SAFE (desk->waiters, each, next) {
            int64_t left_ms = ac_left_ms(each->wish.deadline_ms);
            if (!left_ms || ac_grpc_is_over(each->wish.call))
                dismiss(desk, each, PUBLICATION(PENDING));
            else
                pause_ms = AC_MIN(pause_ms, left_ms);
        }
        pthread_mutex_unlock(&desk->mutex);
    }
    return NULL;
}

/* NULL on failure: the waiters' deadlines deal with a database that stays away. */
static PGresult *ask(publication_desk *desk, const ac_pg_statement *statement) {
    int64_t deadline_ms = ac_now_ms() + QUERY_MS;
    session *used;
    PGresult *rows = NULL;
    ac_error ignored;
    if (session_take(desk->pool, deadline_ms, &used, &ignored) == AC_OK) {
        used->one_off = ac_pg_run(used->conn, statement, deadline_ms, &rows, &ignored) != AC_OK;
        session_give(desk->pool, used);
    }
    return rows;
}

/* Gives newcomers a horizon, and returns the highest horizon that is drained. */
static int64_t find_drained(publication_desk *desk) {
    ac_pg_array horizons = {.type = AC_PG_INT8};
    int64_t previous = NO_HORIZON;
    pthread_mutex_lock(&desk->mutex);
    int64_t last_number = desk->last_number;
    for (waiter *each = desk->waiters; each; previous = each->horizon, each = each->next)
        if (each->horizon != NO_HORIZON && each->horizon != previous)
            ac_pg_array_add_int(&horizons, each->horizon);
    pthread_mutex_unlock(&desk->mutex);
    PGresult *rows = ask(desk, AC_PG_SQL("select aftercommit.horizon(), coalesce(max(h), -1) "
                                         "from unnest($1::bigint[]) h where aftercommit.drained(h)",
                                         AC_PG_BYTES(ac_pg_array_bytes(&horizons))));
    ac_buffer_free(&horizons.buffer);
    if (!rows)
        return NO_HORIZON;
    pthread_mutex_lock(&desk->mutex);
    for (waiter *each = desk->waiters; each; each = each->next)
        if (each->horizon == NO_HORIZON && each->number <= last_number)
            each->horizon = ac_pg_int(rows, 0, 0);
    pthread_mutex_unlock(&desk->mutex);
    int64_t drained = ac_pg_int(rows, 0, 1);
    PQclear(rows);
    return drained;
}

static bool is_drained(const waiter *each, int64_t drained) {
    return each->horizon != NO_HORIZON && each->horizon <= drained;
}

/* The first row has a null number, and each other the number of a drained waiter with a parked event. */
static PGresult *find_parked(publication_desk *desk, int64_t drained) {
    ac_pg_array ids = {.type = AC_PG_TEXT_TYPE};
    ac_pg_array numbers = {.type = AC_PG_INT8};
    pthread_mutex_lock(&desk->mutex);
    for (waiter *each = desk->waiters; each; each = each->next) {
        const char *all = each->wish.ids.data;
        for (size_t at = 0; is_drained(each, drained) && at < each->wish.ids.size;
             at += strlen(all + at) + 1) {
            ac_pg_array_add(&ids, ac_text_bytes(all + at));
            ac_pg_array_add_int(&numbers, each->number);
        }
    }
    pthread_mutex_unlock(&desk->mutex);
    PGresult *rows =
        ask(desk, AC_PG_SQL("select null::bigint, exists (select from aftercommit.hold) union "
                            "select n, null from unnest($1::text[], $2::bigint[]) u (id, n) "
                            "where aftercommit.is_parked(id) order by 1 nulls first",
                            AC_PG_BYTES(ac_pg_array_bytes(&ids)), AC_PG_BYTES(ac_pg_array_bytes(&numbers))));
    ac_buffer_free(&ids.buffer);
    ac_buffer_free(&numbers.buffer);
    return rows;
}

static void answer_drained(publication_desk *desk, int64_t drained) {
    PGresult *rows = find_parked(desk, drained);
    if (!rows)
        return;
    pthread_mutex_lock(&desk->mutex);
    waiter *each;
    waiter *next;
    int row = 1;
    DL_FOREACH_SAFE (desk->waiters, each, next) {
        while (row < PQntuples(rows) && ac_pg_int(rows, row, 0) < each->number)
            row++;
        if (!is_drained(each, drained))
            continue;
        if (row < PQntuples(rows) && ac_pg_int(rows, row, 0) == each->number) {
            dismiss(desk, each, PUBLICATION(PARKED));
        } else if (each->confirming || !ac_pg_bool(rows, 0, 1)) {
            dismiss(desk, each, PUBLICATION(PUBLISHED));
        } else {
            /* Something is held, so its events may have been parked and just let go for another try. */
            each->confirming = true;
            each->horizon = NO_HORIZON;
        }
    }
    pthread_mutex_unlock(&desk->mutex);
    PQclear(rows);
}

static void *ask_again_and_again(void *argument) {
    publication_desk *desk = argument;
    int64_t progress_ms = 0;
    for (int64_t pause_ms = IDLE_MS; ac_bell_wait(&desk->ask_bell, pause_ms);) {
        if (pause_ms == IDLE_MS)
            progress_ms = ac_now_ms();
        int64_t drained = find_drained(desk);
        if (drained != NO_HORIZON) {
            answer_drained(desk, drained);
            progress_ms = ac_now_ms();
        }
        pthread_mutex_lock(&desk->mutex);
        pause_ms = AC_MIN(FIRST_PAUSE_MS + (ac_now_ms() - progress_ms) / 10, LONGEST_PAUSE_MS);
        pause_ms = desk->waiters ? pause_ms : IDLE_MS;
        pthread_mutex_unlock(&desk->mutex);
    }
    return NULL;
}

publication_desk *publication_desk_new(session_pool *pool) {
    publication_desk *desk = ac_alloc(1, sizeof *desk);
    *desk = (publication_desk){.pool = pool,
                               .ask_bell = AC_BELL_INIT,
                               .timer_bell = AC_BELL_INIT,
                               .mutex = PTHREAD_MUTEX_INITIALIZER};
    desk->asker = ac_thread_start("ac-published", ask_again_and_again, desk);
    desk->timer = ac_thread_start("ac-pending", keep_deadlines, desk);
    return desk;
}

void publication_desk_close(publication_desk *desk) {
    pthread_mutex_lock(&desk->mutex);
    desk->closed = true;
    while (desk->waiters)
        dismiss(desk, desk->waiters, PUBLICATION(PENDING));
    pthread_mutex_unlock(&desk->mutex);
}

void publication_desk_free(publication_desk *desk) {
    ac_bell_close(&desk->ask_bell);
    ac_bell_close(&desk->timer_bell);
    pthread_join(desk->asker, NULL);
    pthread_join(desk->timer, NULL);
    free(desk);
}

void publication_await(publication_desk *desk, const publication_wish *wish) {
    pthread_mutex_lock(&desk->mutex);
    bool admitted = wish->ids.size && !desk->closed && desk->count < LIMIT_WAITERS;
    if (admitted) {
        waiter *added = ac_alloc(1, sizeof *added);
        *added = (waiter){.wish = *wish, .number = ++desk->last_number, .horizon = NO_HORIZON};
        added->wish.ids.data = ac_copy(wish->ids.data, wish->ids.size);
        DL_APPEND(desk->waiters, added);
        if (desk->count++ == 0)
            ac_bell_ring(&desk->ask_bell);
        if (desk->count == 1 || ac_left_ms(wish->deadline_ms) < LONGEST_PAUSE_MS)
            ac_bell_ring(&desk->timer_bell);
    }
    pthread_mutex_unlock(&desk->mutex);
    if (!admitted)
        wish->answer(wish->call, wish->ids.size ? PUBLICATION(PENDING) : PUBLICATION(PUBLISHED),
                     wish->context);
}
