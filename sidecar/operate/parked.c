#include "operate/parked.h"

#include <stdlib.h>

#include "base/clock.h"
#include "operate/json.h"

enum { BUSY_PATIENCE_MS = 10000, BUSY_POLL_MS = 50 };

typedef struct {
    const mend_request *request;
    const char *job;
    char *edit;
    int64_t matched;
    int64_t changed;
    int64_t busy;
} mending;

ac_status operate_parked(session *self, const event_query *query, json_t **answer, ac_error *error) {
    char *filter;
    AC_TRY(filter_write(&query->filter, &filter, error));
    ac_status status = session_ask(self,
                                   AC_PG_SQL("select aftercommit.op_parked($1, $2, $3)", AC_PG_TEXT(filter),
                                             AC_PG_INT(query->limit), event_query_payloads(query)),
                                   answer, error);
    free(filter);
    present_events(*answer);
    return status;
}

static ac_status choose(session *self, const mend_request *request, json_t **answer, ac_error *error) {
    char *filter;
    AC_TRY(filter_write(&request->filter, &filter, error));
    ac_status status =
        session_ask(self,
                    AC_PG_SQL("select aftercommit.op_parked_choose($1, $2, $3, $4, $5)",
                              AC_PG_TEXT(self->actor), AC_PG_TEXT(request->action), AC_PG_TEXT(filter),
                              AC_PG_BOOL(request->all), AC_PG_BOOL(self->dry_run)),
                    answer, error);
    free(filter);
    present_events(*answer);
    return status;
}

static ac_status write_edit(const mend_request *request, char **text, ac_error *error) {
    const setting_list *names = &request->drop_headers;
    json_t *edit = json_object();
    int failed = request->new_key ? json_object_set_new(edit, "key", json_string(request->new_key)) : 0;
    if (names->count)
        failed |= json_object_set_new(edit, "drop_headers", json_texts(names->items, names->count));
    *text = json_write(edit, false);
    json_decref(edit);
    return failed ? ac_fail(error, AC_REJECT, "the new key and the headers' names must be UTF-8") : AC_OK;
}

static ac_status pass_over_list(session *self, mending *work, ac_error *error) {
    json_t *step = NULL;
    ac_status status;
    work->busy = 0;
    while ((status = session_ask(self,
                                 AC_PG_SQL("select aftercommit.op_parked_step($1, $2, $3, $4, $5, $6)",
                                           AC_PG_TEXT(self->actor), AC_PG_TEXT(work->request->action),
                                           AC_PG_TEXT(work->job), AC_PG_INT(json_int_at(step, "last")),
                                           AC_PG_BYTES(work->request->payload), AC_PG_TEXT(work->edit)),
                                 &step, error)) == AC_OK &&
           json_at(step, "last")) {
        work->changed += json_int_at(step, "changed");
        work->busy += json_int_at(step, "busy");
        session_report(self, work->changed, work->matched, work->busy ? "an attempt to end" : NULL);
    }
    json_decref(step);
    return status;
}

static ac_status work_through(session *self, mending *work, ac_error *error) {
    AC_TRY(pass_over_list(self, work, error));
    for (int64_t deadline_ms = ac_now_ms() + BUSY_PATIENCE_MS; work->busy && ac_left_ms(deadline_ms);) {
        AC_TRY(session_sleep(self, BUSY_POLL_MS, error));
        AC_TRY(pass_over_list(self, work, error));
    }
    return AC_OK;
}

ac_status operate_mend(session *self, const mend_request *request, json_t **answer, ac_error *error) {
    mending work = {.request = request};
    ac_status status = write_edit(request, &work.edit, error);
    if (status == AC_OK)
        status = choose(self, request, answer, error);
    work.job = json_text_at(*answer, "job");
    work.matched = json_int_at(*answer, "matched");
    if (status == AC_OK && !self->dry_run)
        status = work_through(self, &work, error);
    json_object_set_new(*answer, "changed", json_integer(work.changed));
    json_object_set_new(*answer, "busy", json_integer(work.busy));
    json_object_del(*answer, "job");
    free(work.edit);
    return status;
}
