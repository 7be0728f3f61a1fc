#include "operate/events.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/random.h"
#include "operate/json.h"

enum { TAIL_POLL_MS = 100, MAX_BACKOFF_MS = 3000 };

ac_pg_value event_query_payloads(const event_query *query) {
    return query->payload_bytes == PAYLOADS_NONE ? AC_PG_TEXT(NULL) : AC_PG_INT(query->payload_bytes);
}

ac_status operate_events(session *self, const event_query *query, int64_t budget_ms, json_t **answer,
                         ac_error *error) {
    char *filter;
    AC_TRY(filter_write(&query->filter, &filter, error));
    ac_status status =
        session_ask(self,
                    AC_PG_SQL("select aftercommit.op_events($1, $2, $3, $4)", AC_PG_TEXT(filter),
                              AC_PG_INT(query->limit), event_query_payloads(query), AC_PG_INT(budget_ms)),
                    answer, error);
    free(filter);
    present_events(*answer);
    return status;
}

/* Each page says where the next begins, and what a relative `since` meant at first. */
static ac_status turn_page(session *self, const event_query *query, json_t **page, ac_error *error) {
    event_filter fixed = query->filter;
    if (*page)
        fixed.since = json_text_at(*page, "since");
    char *filter;
    AC_TRY(filter_write(&fixed, &filter, error));
    ac_status status =
        session_ask(self,
                    AC_PG_SQL("select aftercommit.op_tail($1, $2, $3)", AC_PG_TEXT(filter),
                              AC_PG_TEXT(json_text_at(*page, "next")), event_query_payloads(query)),
                    page, error);
    free(filter);
    return status;
}

ac_status operate_tail(session *self, const event_query *query,
                       bool (*take)(const json_t *event, void *context), void *context, ac_error *error) {
    json_t *page = NULL;
    ac_status status = turn_page(self, query, &page, error);
    if (status == AC_OK)
        ac_log(AC_LOG_INFO, "following published events");
    for (bool wanted = true; status == AC_OK && wanted;) {
        present_events(page);
        const json_t *events = json_at(page, "events");
        for (size_t i = 0; wanted && i < json_array_size(events); i++)
            wanted = take(json_array_get(events, i), context);
        int64_t pause_ms = json_flag_at(page, "more") ? 0 : TAIL_POLL_MS;
        for (int failures = 1; wanted && (status = session_sleep(self, pause_ms, error)) == AC_OK;
             failures++) {
            if ((status = turn_page(self, query, &page, error)) != AC_RETRY)
                break;
            ac_log_error(failures == 1 ? AC_LOG_WARNING : AC_LOG_DEBUG, error);
            pause_ms = ac_backoff_ms(failures, TAIL_POLL_MS, MAX_BACKOFF_MS);
        }
    }
    json_decref(page);
    return status;
}
