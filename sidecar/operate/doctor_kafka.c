#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "kafka/topic.h"
#include "operate/canary.h"
#include "operate/json.h"

#define TOPICS_TOOL "kafka-topics.sh --bootstrap-server BROKER"
#define CONFIGS_TOOL "kafka-configs.sh --bootstrap-server BROKER --alter --topic"

typedef struct {
    checkup *all;
    const config *settings;
    rd_kafka_t *client;
    int brokers;
    bool mock; /* The broker of `aftercommit dev`, which has no admin API. */
} cluster;

static int64_t deadline_ms(const cluster *self) {
    return ac_now_ms() + self->settings->relay_timeout_ms;
}

static ac_status reach(cluster *self, ac_error *error) {
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(self->client, 0, NULL, &metadata, ac_left_ms(deadline_ms(self)));
    if (code) {
        ac_kafka_fail(self->client, code, error);
        return ac_wrap(error, "could not reach Kafka");
    }
    self->brokers = metadata->broker_cnt;
    rd_kafka_metadata_destroy(metadata);
    char *id = rd_kafka_clusterid(self->client, ac_left_ms(deadline_ms(self)));
    const char *name = id ? id : "unnamed";
    const char *known = json_text_at(self->all->facts, "outbox.cluster_id");
    self->mock = strncmp(name, "mockCluster", strlen("mockCluster")) == 0;
    ac_status status = AC_OK;
    if (known && strcmp(known, name) != 0) {
        ac_fail(error, AC_FATAL, "this is cluster %s, and the outbox was published to cluster %s", name,
                known);
        status =
            ac_hint(error, "correct AFTERCOMMIT_KAFKA_BROKERS; if Kafka was replaced on purpose, start a "
                           "sidecar and run `aftercommit resume`");
    } else {
        checkup_pass(self->all, "kafka", "cluster %s answers; brokers: %d", name, self->brokers);
    }
    rd_kafka_mem_free(self->client, id);
    return status;
}

/* The fewest copies that any partition has; 0 if Kafka does not say. */
static int count_copies(cluster *self, const char *topic) {
    rd_kafka_topic_t *handle = rd_kafka_topic_new(self->client, topic, NULL);
    const rd_kafka_metadata_t *metadata;
    int fewest = 0;
    if (!rd_kafka_metadata(self->client, 0, handle, &metadata, ac_left_ms(deadline_ms(self)))) {
        for (int i = 0; metadata->topic_cnt && i < metadata->topics->partition_cnt; i++)
            if (!fewest || metadata->topics->partitions[i].replica_cnt < fewest)
                fewest = metadata->topics->partitions[i].replica_cnt;
        rd_kafka_metadata_destroy(metadata);
    }
    rd_kafka_topic_destroy(handle);
    return fewest;
}

typedef enum { TOPIC_OWNED, TOPIC_CURSOR, TOPIC_SUBSCRIBED } topic_role;

static bool is_in_use(const cluster *self, const char *topic) {
    const json_t *holds = json_at(self->all->facts, "status.holds");
    for (size_t i = 0; i < json_array_size(holds); i++)
        if (strcmp(json_shown_at(json_array_get(holds, i), "topic"), topic) == 0)
            return true;
    return false;
}

static void report_missing(cluster *self, const char *topic, topic_role role) {
    bool needed = role == TOPIC_CURSOR || is_in_use(self, topic);
    if (role == TOPIC_OWNED && self->settings->create_topics && !needed) {
        checkup_pass(self->all, "topic", "%s will be created with its first event", topic);
        return;
    }
    ac_error finding;
    ac_fail(&finding, AC_REJECT, "%s does not exist", topic);
    if (role == TOPIC_CURSOR)
        ac_hint(&finding, "aftercommit resume");
    else
        ac_hint(&finding, TOPICS_TOOL " --create --topic %s", topic);
    checkup_note(self->all, "topic", needed ? CHECK_FAILED : CHECK_WARNING, &finding, NULL);
}

static ac_status check_limits(cluster *self, const char *topic, topic_role role, ac_error *finding) {
    ac_kafka_topic_limits limits = {0};
    if (!self->mock && role != TOPIC_SUBSCRIBED)
        limits = ac_kafka_topic_describe(self->client, topic, deadline_ms(self));
    int64_t wanted = self->settings->max_event_bytes;
    if (role == TOPIC_CURSOR && limits.max_bytes && !limits.compacted) {
        ac_fail(finding, AC_REJECT,
                "%s is not compacted, so the cursor can expire while the sidecars are down", topic);
        return ac_hint(finding, CONFIGS_TOOL " %s --add-config cleanup.policy=compact", topic);
    }
    if (role == TOPIC_OWNED && limits.max_bytes && limits.max_bytes < wanted) {
        ac_fail(finding, AC_REJECT,
                "%s takes %" PRId64 " bytes and max_event_size is %" PRId64
                ", so larger events would be parked",
                topic, limits.max_bytes, wanted);
        return ac_hint(finding, CONFIGS_TOOL " %s --add-config max.message.bytes=%" PRId64, topic,
                       wanted + 4096);
    }
    if (role != TOPIC_SUBSCRIBED && self->brokers > 1 && count_copies(self, topic) == 1) {
        ac_fail(finding, AC_REJECT, "%s has one copy, so it would be lost with one broker", topic);
        return ac_hint(finding, "raise its replication factor with kafka-reassign-partitions.sh");
    }
    return AC_OK;
}

static void check_topic(cluster *self, const char *topic, topic_role role) {
    ac_error finding;
    int partitions;
    ac_status status =
        ac_kafka_topic_find(self->client, topic, NULL, deadline_ms(self), &partitions, &finding);
    if (status == AC_REJECT && partitions == 0)
        report_missing(self, topic, role);
    else if (status != AC_OK)
        checkup_note(self->all, "topic", CHECK_FAILED, &finding,
                     "check the brokers that hold its partitions");
    else if (check_limits(self, topic, role, &finding) != AC_OK)
        checkup_note(self->all, "limits", CHECK_WARNING, &finding, NULL);
    else
        checkup_pass(self->all, role == TOPIC_SUBSCRIBED ? "subscribed" : "topic",
                     "%s is usable; partitions: %d", topic, partitions);
}

static void check_topics(cluster *self, const json_t *names, topic_role role) {
    for (size_t i = 0; i < json_array_size(names); i++)
        check_topic(self, json_string_value(json_array_get(names, i)), role);
}

void checkup_kafka(checkup *self, bool with_canary) {
    cluster kafka = {.all = self, .settings = self->database->settings};
    ac_kafka_options options = config_kafka(kafka.settings);
    ac_error error;
    if (ac_kafka_open(&options, &(ac_kafka_role){.type = RD_KAFKA_PRODUCER}, &kafka.client, &error) !=
            AC_OK ||
        reach(&kafka, &error) != AC_OK) {
        checkup_note(self, "kafka", CHECK_FAILED, &error,
                     "check AFTERCOMMIT_KAFKA_BROKERS and kafka.properties");
    } else if (self->facts) {
        if (json_at(self->facts, "outbox.cursor_topic"))
            check_topic(&kafka, json_text_at(self->facts, "outbox.cursor_topic"), TOPIC_CURSOR);
        check_topics(&kafka, json_at(self->facts, "topics"), TOPIC_OWNED);
        check_topics(&kafka, json_at(self->facts, "subscribed"), TOPIC_SUBSCRIBED);
        if (with_canary)
            checkup_canary(self, kafka.client, kafka.settings->create_topics && !kafka.mock);
    }
    ac_kafka_close(kafka.client);
}
