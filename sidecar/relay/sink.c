/* The producer's life, and the topics that it may send to. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "relay/sink_state.h"

enum {
    BATCH_BYTES = 500000,
    CONNECT_SLICE_MS = 1000,
    ABORT_TIMEOUT_MS = 1000,
    TOPIC_FACTS_MS = 10000,
    TOPIC_TRUST_MS = 500,
    PARTITION_PROBE_MS = 1000,
    STALL_MEMORY_MS = 60000
};

typedef char number_text[24];

int64_t sink_deadline_ms(const sink *self) {
    return ac_now_ms() + self->settings->relay_timeout_ms;
}

static void set_callbacks(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_dr_msg_cb(conf, sink_on_delivery);
}

static const char *text_of(int64_t number, number_text text) {
    (void)snprintf(text, sizeof(number_text), "%" PRId64, number);
    return text;
}

static ac_status make_producer(sink *self, ac_error *error) {
    const config *settings = self->settings;
    const caution *care = self->care;
    const char *chosen = ac_kafka_property(self->options, "batch.size");
    if (!chosen || !ac_parse_int(chosen, &self->batch_bytes))
        self->batch_bytes = BATCH_BYTES;
    if (care->batch_bytes)
        self->batch_bytes = AC_MIN(self->batch_bytes, care->batch_bytes);
    static const ac_pair defaults[] = {
        {"linger.ms", "10"}, /* A commit does not wait for it. */
        {"retry.backoff.ms", "20"},
        {"queue.buffering.max.messages", "12000"},
        {"queue.buffering.max.kbytes", "8200"},
        {"message.max.bytes", "9000000"},
        {0},
    };
    number_text numbers[3];
    const ac_pair fixed[] = {
        {"enable.idempotence", "true"},
        {"acks", "all"},
        {"partitioner", "murmur2_random"},
        {"delivery.report.only.error", "false"},
        {"isolation.level", "read_uncommitted"}, /* For the high watermark. */
        {"batch.size", text_of(self->batch_bytes, numbers[0])},
        {"batch.num.messages", care->one_by_one ? "1" : NULL},
        {"message.timeout.ms", text_of(settings->relay_timeout_ms, numbers[1])},
        {"transaction.timeout.ms", text_of(3 * settings->relay_timeout_ms, numbers[2])},
        {"transactional.id", self->transactional ? sink_names(self).transactional_id : NULL},
        /* Without a transaction to abort, a batch must never overtake one that may yet fail. */
        {"max.in.flight", self->transactional ? NULL : "1"},
        {"enable.gapless.guarantee", self->transactional ? "false" : "true"},
        {0},
    };
    ac_kafka_role role = {RD_KAFKA_PRODUCER, defaults, fixed, set_callbacks, self};
    return ac_kafka_open(self->options, &role, &self->producer, error);
}

static bool is_still_connecting(const sink *self, rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR__TIMED_OUT ||
           (code == RD_KAFKA_RESP_ERR__TRANSPORT && !ac_kafka_has_trouble(self->producer));
}

static ac_status await_brokers(sink *self, const sidecar *owner, ac_error *error) {
    int64_t deadline_ms = sink_deadline_ms(self);
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t code;
    do
        code = rd_kafka_metadata(self->producer, 0, NULL, &metadata, CONNECT_SLICE_MS);
    while (is_still_connecting(self, code) && ac_left_ms(deadline_ms) && !owner->stop_deadline_ms);
    if (code) {
        ac_kafka_fail(self->producer, code, error);
        return ac_wrap(error, "could not reach Kafka");
    }
    rd_kafka_metadata_destroy(metadata);
    char *id = rd_kafka_clusterid(self->producer, ac_left_ms(deadline_ms));
    self->cluster_id = ac_strdup(id ? id : "unnamed");
    rd_kafka_mem_free(self->producer, id);
    return AC_OK;
}

ac_status sink_open(sidecar *owner, const char *outbox_id, caution *care, sink **opened, ac_error *error) {
    const config *settings = owner->settings;
    sink *self = ac_alloc(1, sizeof *self);
    *self = (sink){.settings = settings,
                   .options = &owner->kafka,
                   .care = care,
                   .cursor_topic = settings->cursor_topic
                                       ? ac_strdup(settings->cursor_topic)
                                       : ac_format("aftercommit.%s.%s", settings->source, outbox_id),
                   .transactional = settings->delivery == DELIVERY_EXACTLY_ONCE,
                   .written_beat = -1,
                   .cursor_offset = -2};
    ac_status status = make_producer(self, error);
    if (status == AC_OK)
        status = await_brokers(self, owner, error);
    if (status != AC_OK)
        sink_close(self);
    *opened = status == AC_OK ? self : NULL;
    return status;
}

void sink_close(sink *self) {
    if (!self)
        return;
    if (self->producer) {
        rd_kafka_purge(self->producer,
                       RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
        if (self->in_transaction)
            rd_kafka_error_destroy(rd_kafka_abort_transaction(self->producer, ABORT_TIMEOUT_MS));
        rd_kafka_flush(self->producer, ABORT_TIMEOUT_MS);
    }
    sink_topic *topic = self->topics;
    HASH_CLEAR(hh, self->topics);
    for (sink_topic *next; topic; topic = next) {
        next = topic->hh.next;
        rd_kafka_topic_destroy(topic->handle);
        free(topic->name);
        free(topic);
    }
    ac_kafka_close(self->reader);
    ac_kafka_close(self->producer);
    free(self->seen.faults);
    free(self->sent);
    free(self->cluster_id);
    free(self->cursor_topic);
    free(self);
}

kafka_names sink_names(const sink *self) {
    const char *chosen = self->settings->transactional_id;
    return (kafka_names){self->cluster_id, self->cursor_topic, chosen ? chosen : self->cursor_topic};
}

bool sink_is_stale(sink *self) {
    return ac_kafka_is_stale(self->producer);
}

int64_t sink_batch_bytes(const sink *self) {
    return self->batch_bytes;
}

const evidence *sink_evidence(const sink *self) {
    return &self->seen;
}

ac_status sink_fence(sink *self, ac_error *error) {
    if (!self->transactional ||
        ac_kafka_check(self->producer,
                       rd_kafka_init_transactions(self->producer, ac_left_ms(sink_deadline_ms(self))),
                       error) == AC_OK)
        return AC_OK;
    if (!*error->hint)
        ac_hint(error,
                "the transactional id needs Write and Describe; for a broker without transactions, set "
                "AFTERCOMMIT_DELIVERY=at-least-once");
    return ac_wrap(error, "could not start Kafka transactions");
}

/* After a stall: finding out by sending would hold every topic up for relay.timeout at each retry. */
static ac_status probe_partitions(sink *self, const sink_topic *topic, ac_error *error) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(topic->facts.partitions);
    for (int i = 0; i < topic->facts.partitions; i++)
        rd_kafka_topic_partition_list_add(list, topic->name, i)->offset = RD_KAFKA_OFFSET_END;
    bool answered = !rd_kafka_offsets_for_times(self->producer, list, PARTITION_PROBE_MS);
    for (int i = 0; i < list->cnt; i++)
        answered &= !list->elems[i].err && list->elems[i].offset >= 0;
    rd_kafka_topic_partition_list_destroy(list);
    if (answered)
        return AC_OK;
    self->care->stalled_ms = ac_now_ms();
    return ac_fail(error, AC_REJECT, "could not publish to topic \"%s\": one of its partitions timed out",
                   topic->name);
}

static ac_status fetch_facts(sink *self, sink_topic *topic, ac_error *error) {
    static const ac_kafka_topic_plan broker_defaults = {.partitions = -1, .replication = -1};
    int64_t deadline_ms = sink_deadline_ms(self);
    AC_TRY(ac_kafka_topic_find(self->producer, topic->name,
                               self->settings->create_topics ? &broker_defaults : NULL, deadline_ms,
                               &topic->facts.partitions, error));
    if (self->care->stalled_ms && ac_now_ms() - self->care->stalled_ms < STALL_MEMORY_MS)
        AC_TRY(probe_partitions(self, topic, error));
    /* The broker of `aftercommit dev` would never answer. */
    if (strncmp(self->cluster_id, "mockCluster", strlen("mockCluster")) != 0)
        topic->facts.limits = ac_kafka_topic_describe(self->producer, topic->name, deadline_ms);
    topic->fetched_ms = ac_now_ms();
    /* Spread out, so that many topics do not all come due together. */
    topic->expires_ms = ac_now_ms() + TOPIC_FACTS_MS - arc4random_uniform(TOPIC_FACTS_MS / 2);
    return AC_OK;
}

bool sink_doubt(sink_topic *topic) {
    bool old = ac_now_ms() - topic->fetched_ms > TOPIC_TRUST_MS;
    if (old)
        topic->expires_ms = 0;
    return old;
}

ac_status sink_admit(sink *self, const char *name, topic_facts *facts, ac_error *error) {
    sink_topic *topic;
    HASH_FIND_STR(self->topics, name, topic);
    if (!topic) {
        rd_kafka_topic_t *handle = rd_kafka_topic_new(self->producer, name, NULL);
        if (!handle)
            return ac_fail(error, AC_REJECT, "could not use topic \"%s\": %s", name,
                           rd_kafka_err2str(rd_kafka_last_error()));
        topic = ac_alloc(1, sizeof *topic);
        *topic = (sink_topic){
            .name = ac_strdup(name), .handle = handle, .facts = {.handle = topic, .unused = true}};
        HASH_ADD_STR(self->topics, name, topic);
    }
    /* Facts change only between transactions, so a page is sent by the ones that it was checked against. */
    topic->facts.fresh = topic->expires_ms <= self->committed_us / 1000;
    if (topic->facts.fresh)
        AC_TRY(fetch_facts(self, topic, error));
    *facts = topic->facts;
    return AC_OK;
}
