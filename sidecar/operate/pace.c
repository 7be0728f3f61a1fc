#include "operate/pace.h"

#include "base/clock.h"
#include "operate/json.h"

enum { MAX_CHUNK = 500, CHUNKS_PER_SECOND = 10, MAX_UNSENT = 10000, FIRST_POLL_MS = 2, MAX_POLL_MS = 200 };

int64_t pace_chunk(pace *self) {
    self->chunk_began_us = ac_now_us();
    return self->per_second ? AC_MAX(AC_MIN(self->per_second / CHUNKS_PER_SECOND, MAX_CHUNK), 1) : MAX_CHUNK;
}

static ac_status await_relay(pace *self, session *database, int64_t done, json_t **look, ac_error *error) {
    for (int64_t pause_ms = FIRST_POLL_MS;; pause_ms = AC_MIN(pause_ms + FIRST_POLL_MS, MAX_POLL_MS)) {
        ac_pg_value horizon = *look ? AC_PG_INT(json_int_at(*look, "horizon")) : AC_PG_TEXT(NULL);
        AC_TRY(session_ask(database, AC_PG_SQL("select aftercommit.op_pace($1)", horizon), look, error));
        if (json_flag_at(*look, "drained"))
            self->unsent = 0;
        if (!self->unsent || (!json_flag_at(*look, "relaying") && self->unsent < MAX_UNSENT))
            return AC_OK;
        session_report(database, done, self->total, pause_ms > MAX_POLL_MS / 4 ? "the relay" : NULL);
        AC_TRY(session_sleep(database, pause_ms, error));
    }
}

ac_status pace_rest(pace *self, session *database, int64_t added, int64_t done, ac_error *error) {
    session_report(database, done, self->total, NULL);
    if (!added || database->dry_run)
        return AC_OK;
    self->unsent += added;
    if (self->per_second) {
        int64_t due_us = self->chunk_began_us + added * 1000000 / self->per_second;
        AC_TRY(session_sleep(database, ac_left_ms(due_us / 1000 + 1), error));
    }
    json_t *look = NULL;
    ac_status status = await_relay(self, database, done, &look, error);
    json_decref(look);
    return status;
}
