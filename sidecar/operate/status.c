#include "operate/status.h"

#include "operate/json.h"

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
