#include "operate/canary.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "kafka/topic.h"
#include "operate/json.h"

enum { POLL_MS = 200, RECORDS_BACK = 100 };

static const ac_pair topic_config[] = {{"retention.ms", "3600000"}, {0}};
static const ac_kafka_topic_plan topic_plan = {.partitions = 1, .replication = -1, .config = topic_config};

typedef struct {
    session *database;
    const char *topic;
    int partitions;
    rd_kafka_t *reader;
    rd_kafka_queue_t *records;
    json_t *id;
} canary;

static ac_status check_refusal(canary *self, ac_error *error) {
    json_t *reason = NULL;
    ac_status status = session_ask(
        self->database, AC_PG_SQL("select aftercommit.op_canary_refusal($1)", AC_PG_TEXT(self->topic)),
        &reason, error);
    if (json_is_string(reason))
        status = ac_fail(error, AC_REJECT, "Kafka refused the canary: %s", json_string_value(reason));
    json_decref(reason);
    return status;
}

static ac_status await_record(canary *self, int64_t deadline_ms, ac_error *error) {
    while (ac_left_ms(deadline_ms)) {
        rd_kafka_message_t *record = rd_kafka_consume_queue(self->records, POLL_MS);
        if (!record) {
            AC_TRY(check_refusal(self, error));
            continue;
        }
        rd_kafka_resp_err_t code = record->err;
        bool ours = !code && ac_bytes_equal((ac_bytes){record->key, record->key_len},
                                            ac_text_bytes(json_string_value(self->id)));
        rd_kafka_message_destroy(record);
        if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
            return ac_fail(error, AC_REJECT, "could not read topic \"%s\": %s", self->topic,
                           rd_kafka_err2str(code));
        if (ours)
            return AC_OK;
    }
    ac_fail(error, AC_RETRY, "the canary did not come out of Kafka in time");
    return ac_hint(error, "check that the sidecars use these brokers, and see `aftercommit status`");
}

static ac_status fly(canary *self, ac_error *error) {
    static const ac_pair fixed[] = {{"isolation.level", "read_committed"}, {"enable.auto.commit", "false"},
                                    {"auto.commit.enable", "false"},       {"auto.offset.reset", "earliest"},
                                    {"fetch.wait.max.ms", "10"},           {0}};
    const config *settings = self->database->settings;
    ac_kafka_options options = config_kafka(settings);
    AC_TRY(ac_kafka_open(&options, &(ac_kafka_role){.type = RD_KAFKA_CONSUMER, .fixed = fixed}, &self->reader,
                         error));
    self->records = rd_kafka_queue_new(self->reader);
    rd_kafka_topic_t *handle = rd_kafka_topic_new(self->reader, self->topic, NULL);
    for (int i = 0; i < self->partitions; i++)
        rd_kafka_consume_start_queue(handle, i, RD_KAFKA_OFFSET_TAIL(RECORDS_BACK), self->records);
    ac_status status =
        session_ask(self->database, AC_PG_SQL("select aftercommit.op_canary($1)", AC_PG_TEXT(self->topic)),
                    &self->id, error);
    if (status == AC_OK)
        status = await_record(self, ac_now_ms() + 3 * settings->relay_timeout_ms, error);
    for (int i = 0; i < self->partitions; i++)
        rd_kafka_consume_stop(handle, i);
    rd_kafka_topic_destroy(handle);
    rd_kafka_queue_destroy(self->records);
    ac_kafka_close(self->reader);
    json_decref(self->id);
    return status;
}

/* A canary that nothing will publish would only linger as backlog. */
static ac_status prepare(checkup *self, canary *bird, rd_kafka_t *client, bool may_create, ac_error *error) {
    const json_t *status = json_at(self->facts, "status");
    if (!json_at(status, "leader") || json_flag_at(status, "paused") || json_at(status, "stop") ||
        strcmp(json_shown_at(status, "source"), self->database->settings->source) != 0) {
        ac_fail(error, AC_RETRY, "no sidecar of this service is publishing");
        return ac_hint(error, "run the doctor again once one is");
    }
    return ac_kafka_topic_find(client, bird->topic, may_create ? &topic_plan : NULL,
                               ac_now_ms() + self->database->settings->relay_timeout_ms, &bird->partitions,
                               error);
}

void checkup_canary(checkup *self, rd_kafka_t *client, bool may_create) {
    char *topic = checkup_own_topic(self->database->settings, "canary");
    canary bird = {.database = self->database, .topic = topic};
    ac_error error;
    if (prepare(self, &bird, client, may_create, &error) != AC_OK) {
        ac_wrap(&error, "not sent");
        checkup_note(self, "canary", CHECK_WARNING, &error, "create that topic, with one partition");
    } else if (fly(&bird, &error) != AC_OK) {
        checkup_note(self, "canary", CHECK_FAILED, &error, "`aftercommit doctor --acls` prints the rights");
    } else {
        checkup_pass(self, "canary", "an event went through the relay to %s, and was read back", topic);
    }
    free(topic);
}
