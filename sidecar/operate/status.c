#include "operate/status.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "operate/json.h"
#include "pg/value.h"

enum { FIRST_POLL_MS = 5, MAX_POLL_MS = 200 };

ac_status operate_status(session *self, json_t **status, ac_error *error) {
    return session_ask(
        self, AC_PG_SQL("select aftercommit.op_status($1)", AC_PG_INT(self->settings->stalled_after_ms)),
        status, error);
}

json_t *status_unknown(const config *settings, const ac_error *why) {
    return json_pack("{ss ss* ss s[{ss ss ss}]}", "health", "unknown", "source", settings->source, "summary",
                     why->message, "problems", "code", "database", "message", why->message, "fix",
                     *why->hint ? why->hint : "aftercommit doctor");
}

bool status_is_delivering(const json_t *status) {
    return json_is_false(json_at(status, "stalled")) && !json_at(status, "stop");
}

ac_status operate_switch(session *self, bool pausing, const char *topic, const char *subscription,
                         json_t **answer, ac_error *error) {
    if (topic && subscription)
        return ac_fail(error, AC_REJECT, "name a topic or a subscription, not both");
    return session_ask(self,
                       AC_PG_SQL("select aftercommit.op_switch($1, $2, $3, $4, $5)", AC_PG_TEXT(self->actor),
                                 AC_PG_BOOL(pausing), AC_PG_TEXT(topic), AC_PG_TEXT(subscription),
                                 AC_PG_BOOL(self->dry_run)),
                       answer, error);
}

ac_status operate_history(session *self, int64_t seconds, json_t **samples, ac_error *error) {
    return session_ask(self, AC_PG_SQL("select aftercommit.op_history($1)", AC_PG_INT(seconds)), samples,
                       error);
}

ac_status operate_audit(session *self, int64_t limit, json_t **rows, ac_error *error) {
    return session_ask(self, AC_PG_SQL("select aftercommit.op_audit($1)", AC_PG_INT(limit)), rows, error);
}

static ac_status look(session *self, const wait_request *request, json_t **mark, ac_error *error) {
    ac_pg_array names = {.type = AC_PG_TEXT_TYPE};
    for (size_t i = 0; i < request->subscriptions.count; i++)
        ac_pg_array_add(&names, ac_text_bytes(request->subscriptions.items[i]));
    ac_bytes chosen = request->all_subscriptions ? (ac_bytes){0} : ac_pg_array_bytes(&names);
    char *last = json_write(*mark, false);
    ac_status status = session_ask(self,
                                   AC_PG_SQL("select aftercommit.op_wait($1, $2, $3)", AC_PG_TEXT(last),
                                             AC_PG_BOOL(request->ignore_parked), AC_PG_BYTES(chosen)),
                                   mark, error);
    free(last);
    ac_buffer_free(&names.buffer);
    return status;
}

ac_status operate_wait(session *self, const wait_request *request, json_t **answer, ac_error *error) {
    int64_t deadline_ms = ac_now_ms() + request->timeout_ms;
    for (int64_t pause_ms = FIRST_POLL_MS;; pause_ms = AC_MIN(pause_ms + FIRST_POLL_MS, MAX_POLL_MS)) {
        self->timeout_ms = AC_MAX(ac_left_ms(deadline_ms), 2000);
        ac_status status = look(self, request, answer, error);
        const char *waiting_for = status == AC_OK ? json_text_at(*answer, "waiting_for") : "the database";
        if ((status != AC_OK && status != AC_RETRY) || !waiting_for || !ac_left_ms(deadline_ms))
            return status;
        session_report(self, -1, -1, waiting_for);
        AC_TRY(session_sleep(self, AC_MIN(pause_ms, ac_left_ms(deadline_ms)), error));
    }
}
