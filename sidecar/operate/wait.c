#include "operate/wait.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "kafka/topic.h"
#include "operate/json.h"
#include "pg/value.h"

enum { FIRST_POLL_MS = 5, MAX_POLL_MS = 200 };

typedef struct {
    session *database;
    const wait_request *request;
    ac_bytes names;
    json_t *topics; /* Those of the subscriptions. */
    bool published;
    char *ends; /* Where the topics ended once everything was published. */
} vigil;

static ac_status add_ends(rd_kafka_t *client, const char *topic, int64_t deadline_ms, json_t *ends,
                          ac_error *error) {
    int partitions;
    ac_status status = ac_kafka_topic_find(client, topic, NULL, deadline_ms, &partitions, error);
    if (status != AC_OK && (status != AC_REJECT || partitions != 0))
        return error->status = AC_RETRY;
    for (int i = 0; i < partitions; i++) {
        int64_t low;
        int64_t high;
        rd_kafka_resp_err_t code =
            rd_kafka_query_watermark_offsets(client, topic, i, &low, &high, ac_left_ms(deadline_ms));
        if (code)
            return ac_kafka_fail(client, code, error);
        if (high > low)
            json_array_append_new(
                ends, json_pack("{ss si sI}", "topic", topic, "partition", i, "offset", (json_int_t)high));
    }
    return AC_OK;
}

/* A consumer's own idea of the end can be stale, so this asks Kafka. */
static ac_status find_ends(vigil *self, ac_error *error) {
    static const ac_pair fixed[] = {{"isolation.level", "read_uncommitted"}, {0}};
    ac_kafka_options options = config_kafka(self->database->settings);
    rd_kafka_t *client;
    AC_TRY(
        ac_kafka_open(&options, &(ac_kafka_role){.type = RD_KAFKA_PRODUCER, .fixed = fixed}, &client, error));
    int64_t deadline_ms = ac_now_ms() + self->database->timeout_ms;
    json_t *ends = json_array();
    ac_status status = AC_OK;
    for (size_t i = 0; status == AC_OK && i < json_array_size(self->topics); i++)
        status =
            add_ends(client, json_string_value(json_array_get(self->topics, i)), deadline_ms, ends, error);
    if (status == AC_OK)
        self->ends = json_write(ends, false);
    json_decref(ends);
    ac_kafka_close(client);
    return status;
}

static ac_status look(vigil *self, json_t **answer, ac_error *error) {
    ac_pg_value ignore_parked = AC_PG_BOOL(self->request->ignore_parked);
    if (!self->topics)
        AC_TRY(session_ask(self->database,
                           AC_PG_SQL("select aftercommit.op_subscribed($1)", AC_PG_BYTES(self->names)),
                           &self->topics, error));
    if (!self->published) {
        char *mark = json_write(*answer, false);
        ac_status status = session_ask(
            self->database, AC_PG_SQL("select aftercommit.op_wait($1, $2)", AC_PG_TEXT(mark), ignore_parked),
            answer, error);
        free(mark);
        AC_TRY(status);
        self->published = !json_at(*answer, "waiting_for");
    }
    if (!self->published || !json_array_size(self->topics))
        return AC_OK;
    if (!self->ends)
        AC_TRY(find_ends(self, error));
    return session_ask(self->database,
                       AC_PG_SQL("select aftercommit.op_wait_consumed($1, $2, $3)", AC_PG_BYTES(self->names),
                                 AC_PG_TEXT(self->ends), ignore_parked),
                       answer, error);
}

static ac_status keep_looking(vigil *self, json_t **answer, ac_error *error) {
    int64_t deadline_ms = ac_now_ms() + self->request->timeout_ms;
    for (int64_t pause_ms = FIRST_POLL_MS;; pause_ms = AC_MIN(pause_ms + FIRST_POLL_MS, MAX_POLL_MS)) {
        ac_status status = look(self, answer, error);
        const char *waiting_for =
            status == AC_OK ? json_text_at(*answer, "waiting_for") : "a server to answer";
        if ((status != AC_OK && status != AC_RETRY) || !waiting_for || !ac_left_ms(deadline_ms))
            return status;
        session_report(self->database, -1, -1, waiting_for);
        AC_TRY(session_sleep(self->database, AC_MIN(pause_ms, ac_left_ms(deadline_ms)), error));
    }
}

ac_status operate_wait(session *self, const wait_request *request, json_t **answer, ac_error *error) {
    ac_pg_array names = {.type = AC_PG_TEXT_TYPE};
    for (size_t i = 0; i < request->subscriptions.count; i++)
        ac_pg_array_add(&names, ac_text_bytes(request->subscriptions.items[i]));
    vigil work = {.database = self,
                  .request = request,
                  .names = request->all_subscriptions ? (ac_bytes){0} : ac_pg_array_bytes(&names)};
    self->timeout_ms = self->settings->relay_timeout_ms;
    ac_status status = keep_looking(&work, answer, error);
    ac_buffer_free(&names.buffer);
    json_decref(work.topics);
    free(work.ends);
    return status;
}
