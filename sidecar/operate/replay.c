#include "operate/replay.h"

#include <stdlib.h>

#include "base/log.h"
#include "operate/json.h"
#include "operate/pace.h"

enum { DRY_RUN_CHUNK = 5000 };

static ac_status begin(session *self, const replay_request *request, json_t **replay, ac_error *error) {
    if (request->continued)
        return session_ask(self,
                           AC_PG_SQL("select aftercommit.op_replay_continue($1, $2, $3)",
                                     AC_PG_TEXT(self->actor), AC_PG_TEXT(request->continued),
                                     AC_PG_BOOL(self->dry_run)),
                           replay, error);
    char *filter;
    AC_TRY(filter_write(&request->filter, &filter, error));
    ac_status status =
        session_ask(self,
                    AC_PG_SQL("select aftercommit.op_replay_begin($1, $2, $3, $4)", AC_PG_TEXT(self->actor),
                              AC_PG_TEXT(filter), AC_PG_BOOL(request->rerun), AC_PG_BOOL(self->dry_run)),
                    replay, error);
    free(filter);
    return status;
}

static ac_status step(session *self, int64_t max_events, json_t **replay, ac_error *error) {
    char *state = json_write(*replay, false);
    ac_status status = session_ask(
        self,
        AC_PG_SQL("select aftercommit.op_replay_step($1, $2, $3)", AC_PG_TEXT(state),
                  AC_PG_INT(self->dry_run ? DRY_RUN_CHUNK : max_events), AC_PG_BOOL(self->dry_run)),
        replay, error);
    free(state);
    return status;
}

ac_status operate_replay(session *self, const replay_request *request, json_t **answer, ac_error *error) {
    AC_TRY(begin(self, request, answer, error));
    if (!self->dry_run)
        ac_log(AC_LOG_INFO, "replaying; if this is interrupted, `aftercommit replay --continue %s` goes on",
               json_shown_at(*answer, "id"));
    pace speed = {.per_second = request->per_second, .total = -1};
    while (!json_flag_at(*answer, "done")) {
        int64_t before = json_int_at(*answer, "events");
        AC_TRY(step(self, pace_chunk(&speed), answer, error));
        int64_t after = json_int_at(*answer, "events");
        AC_TRY(pace_rest(&speed, self, after - before, after, error));
    }
    static const char *const internal[] = {"next", "done", "last_batch"};
    for (size_t i = 0; i < AC_COUNT(internal); i++)
        json_object_del(*answer, internal[i]);
    json_object_set_new(*answer, "dry_run", json_boolean(self->dry_run));
    return AC_OK;
}
