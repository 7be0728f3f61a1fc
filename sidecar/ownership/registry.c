#include "ownership/registry.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "kafka/topic.h"
#include "ownership/claim.h"

enum { TIMEOUT_MS = 5000, GLANCE_TIMEOUT_MS = 2000 };

/* Claims are renewed at least daily, so retention takes only those of outboxes that are gone. */
static const ac_pair topic_config[] = {
    {"cleanup.policy", "compact,delete"}, {"retention.ms", "604800000"}, {"segment.ms", "3600000"}, {0}};
static const ac_kafka_topic_plan topic_plan = {.partitions = 1, .replication = -1, .config = topic_config};

static ac_status fail(rd_kafka_t *client, rd_kafka_resp_err_t code, ac_error *error) {
    ac_kafka_fail(client, code, error);
    error->status = code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ? AC_REJECT : AC_RETRY;
    return error->status;
}

static void take(registry *self, const rd_kafka_message_t *record) {
    if (!record->key)
        return;
    char *key = ac_copy(record->key, record->key_len);
    json_t *claim = claim_decode((ac_bytes){record->payload, record->len});
    if (claim)
        json_object_set_new(self->claims, key, claim);
    else
        json_object_del(self->claims, key);
    free(key);
}

static ac_status take_records(registry *self, rd_kafka_topic_t *topic, int64_t end, ac_error *error) {
    if (rd_kafka_consume_start(topic, 0, self->next_offset) != 0)
        return fail(self->reader, rd_kafka_last_error(), error);
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    while (self->next_offset < end && !code) {
        rd_kafka_message_t *record = rd_kafka_consume(topic, 0, TIMEOUT_MS);
        if (!record) {
            code = RD_KAFKA_RESP_ERR__TIMED_OUT;
            break;
        }
        if (record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            self->next_offset = end;
        } else if (!(code = record->err)) {
            take(self, record);
            self->next_offset = record->offset + 1;
        }
        rd_kafka_message_destroy(record);
    }
    rd_kafka_consume_stop(topic, 0);
    return code ? fail(self->reader, code, error) : AC_OK;
}

static ac_status open_reader(registry *self, ac_error *error) {
    AC_TRY(ac_kafka_open_reader(self->options, "read_uncommitted", &self->reader, error));
    self->claims = json_object();
    int partitions;
    return ac_kafka_topic_find(self->reader, self->topic_name, &topic_plan, ac_now_ms() + TIMEOUT_MS,
                               &partitions, error);
}

/* It fetches only when the topic has grown: that is one small request while nothing happens, and librdkafka
 * 2.0 could never close a client whose topic was deleted while it was fetching. */
ac_status registry_read(registry *self, ac_error *error) {
    if (self->reader && ac_kafka_is_stale(self->reader))
        registry_close(self);
    if (!self->reader)
        AC_TRY(open_reader(self, error));
    rd_kafka_poll(self->reader, 0); /* Or its reports of errors would pile up. */
    int64_t low;
    int64_t high;
    rd_kafka_resp_err_t code =
        rd_kafka_query_watermark_offsets(self->reader, self->topic_name, 0, &low, &high, GLANCE_TIMEOUT_MS);
    if (code)
        return fail(self->reader, code, error);
    if (high < self->next_offset)
        return ac_fail(error, AC_RETRY, "topic \"%s\" was made anew", self->topic_name);
    self->next_offset = AC_MAX(self->next_offset, low);
    if (self->next_offset == high)
        return AC_OK;
    rd_kafka_topic_t *topic = rd_kafka_topic_new(self->reader, self->topic_name, NULL);
    ac_status status = take_records(self, topic, high, error);
    rd_kafka_topic_destroy(topic);
    return status;
}

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *record, void *) {
    *(rd_kafka_resp_err_t *)ac_kafka_context(producer) = record->err;
}

static void set_callbacks(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
}

static ac_status deliver(registry *self, rd_kafka_t *producer, const char *key, char *text, ac_error *error) {
    int partitions;
    AC_TRY(
        ac_kafka_topic_find(producer, self->topic_name, NULL, ac_now_ms() + TIMEOUT_MS, &partitions, error));
    rd_kafka_resp_err_t code =
        rd_kafka_producev(producer, RD_KAFKA_V_TOPIC(self->topic_name), RD_KAFKA_V_PARTITION(0),
                          RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(key, strlen(key)),
                          RD_KAFKA_V_VALUE(text, strlen(text)), RD_KAFKA_V_END);
    if (!code)
        code = rd_kafka_flush(producer, TIMEOUT_MS);
    if (!code)
        code = *(rd_kafka_resp_err_t *)ac_kafka_context(producer);
    return code ? fail(producer, code, error) : AC_OK;
}

/* Writes are rare, so each has a producer of its own. */
ac_status registry_write(registry *self, const char *key, json_t *claim, ac_error *error) {
    static const ac_pair fixed[] = {{"enable.idempotence", "false"}, {"acks", "all"}, {0}};
    rd_kafka_resp_err_t outcome = RD_KAFKA_RESP_ERR_NO_ERROR;
    ac_kafka_role role = {RD_KAFKA_PRODUCER, NULL, fixed, set_callbacks, &outcome};
    rd_kafka_t *producer;
    AC_TRY(ac_kafka_open(self->options, &role, &producer, error));
    char *text = json_dumps(claim, JSON_COMPACT);
    ac_status status = deliver(self, producer, key, text, error);
    free(text);
    ac_kafka_close(producer);
    if (status == AC_OK)
        json_object_set(self->claims, key, claim);
    return status;
}

void registry_close(registry *self) {
    ac_kafka_close(self->reader);
    json_decref(self->claims);
    *self = (registry){.options = self->options, .topic_name = self->topic_name};
}
