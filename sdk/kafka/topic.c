#include "kafka/topic.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"

enum { METADATA_PAUSE_MS = 20, CREATION_TIMEOUT_MS = 5000 };

/* One call to the admin API. */
typedef struct {
    rd_kafka_queue_t *queue;
    rd_kafka_AdminOptions_t *options;
    rd_kafka_event_t *answer;
} admin_call;

static admin_call admin_begin(rd_kafka_t *client, rd_kafka_admin_op_t operation, int64_t deadline_ms) {
    admin_call call = {rd_kafka_queue_new(client), rd_kafka_AdminOptions_new(client, operation), NULL};
    rd_kafka_AdminOptions_set_request_timeout(call.options, AC_MAX(ac_left_ms(deadline_ms), 1), NULL, 0);
    return call;
}

static rd_kafka_resp_err_t admin_wait(admin_call *call) {
    call->answer = rd_kafka_queue_poll(call->queue, -1); /* The request's own timeout ends this. */
    return rd_kafka_event_error(call->answer);
}

static void admin_end(admin_call *call) {
    rd_kafka_event_destroy(call->answer);
    rd_kafka_AdminOptions_destroy(call->options);
    rd_kafka_queue_destroy(call->queue);
}

static ac_status create(rd_kafka_t *client, const char *topic, const ac_kafka_topic_plan *plan,
                        int64_t deadline_ms, ac_error *error) {
    char cause[128];
    rd_kafka_NewTopic_t *wanted =
        rd_kafka_NewTopic_new(topic, plan->partitions, plan->replication, cause, sizeof cause);
    if (!wanted)
        return ac_fail(error, AC_REJECT, "could not create topic \"%s\": %s", topic, cause);
    for (const ac_pair *entry = plan->config; entry && entry->name; entry++)
        rd_kafka_NewTopic_set_config(wanted, entry->name, entry->value);
    admin_call call = admin_begin(client, RD_KAFKA_ADMIN_OP_CREATETOPICS, deadline_ms);
    rd_kafka_AdminOptions_set_operation_timeout(call.options, CREATION_TIMEOUT_MS, NULL, 0);
    rd_kafka_CreateTopics(client, &wanted, 1, call.options, call.queue);
    rd_kafka_resp_err_t code = admin_wait(&call);
    ac_status status = code ? ac_kafka_fail(client, code, error) : AC_OK;
    if (status == AC_OK) {
        const rd_kafka_topic_result_t *result = *rd_kafka_CreateTopics_result_topics(
            rd_kafka_event_CreateTopics_result(call.answer), &(size_t){0});
        code = rd_kafka_topic_result_error(result);
        const char *detail = rd_kafka_topic_result_error_string(result);
        if (!code)
            ac_log(AC_LOG_INFO, "created topic \"%s\"", topic);
        else if (code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
            status = ac_fail(error, AC_REJECT, "%s", detail ? detail : rd_kafka_err2str(code));
    }
    admin_end(&call);
    rd_kafka_NewTopic_destroy(wanted);
    if (status == AC_REJECT)
        ac_hint(error, "create it, or grant Create on it; `aftercommit doctor --acls` prints the commands");
    return status == AC_OK ? AC_OK : ac_wrap(error, "could not create the missing topic \"%s\"", topic);
}

/* `*verdict` is what Kafka says of the topic; a partition without a leader counts against it. */
static ac_status look_up(rd_kafka_t *client, rd_kafka_topic_t *handle, int64_t deadline_ms, int *partitions,
                         rd_kafka_resp_err_t *verdict, ac_error *error) {
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(client, 0, handle, &metadata, AC_MAX(ac_left_ms(deadline_ms), 100));
    if (code) {
        ac_kafka_fail(client, code, error);
        return ac_wrap(error, "could not reach Kafka");
    }
    *verdict = metadata->topic_cnt ? metadata->topics->err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    *partitions = *verdict ? 0 : metadata->topics->partition_cnt;
    for (int i = 0; i < *partitions; i++)
        if (metadata->topics->partitions[i].leader < 0)
            *verdict = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    rd_kafka_metadata_destroy(metadata);
    return AC_OK;
}

static ac_status find(rd_kafka_t *client, rd_kafka_topic_t *handle, const ac_kafka_topic_plan *plan,
                      int64_t deadline_ms, int *partitions, ac_error *error) {
    const char *topic = rd_kafka_topic_name(handle);
    rd_kafka_resp_err_t verdict = RD_KAFKA_RESP_ERR_NO_ERROR;
    AC_TRY(look_up(client, handle, deadline_ms, partitions, &verdict, error));
    if (verdict == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && plan) {
        AC_TRY(create(client, topic, plan, deadline_ms, error));
        /* Brokers learn of a new topic a moment after the controller has made it. */
        for (;; poll(NULL, 0, METADATA_PAUSE_MS)) {
            AC_TRY(look_up(client, handle, deadline_ms, partitions, &verdict, error));
            if (!verdict || !ac_left_ms(deadline_ms))
                break;
        }
    }
    if (!verdict)
        return AC_OK;
    *partitions = verdict == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? 0 : -1;
    ac_fail(error, AC_REJECT, "could not use topic \"%s\": %s", topic, rd_kafka_err2str(verdict));
    if (verdict == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        ac_hint(error, "grant Describe and Write on it; `aftercommit doctor --acls` prints the commands");
    return AC_REJECT;
}

ac_status ac_kafka_topic_find(rd_kafka_t *client, const char *topic, const ac_kafka_topic_plan *plan,
                              int64_t deadline_ms, int *partitions, ac_error *error) {
    *partitions = -1;
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client, topic, NULL);
    if (!handle)
        return ac_fail(error, AC_REJECT, "could not use topic \"%s\": %s", topic,
                       rd_kafka_err2str(rd_kafka_last_error()));
    ac_status status = find(client, handle, plan, deadline_ms, partitions, error);
    rd_kafka_topic_destroy(handle);
    return status;
}

static ac_kafka_topic_limits read_limits(const rd_kafka_ConfigResource_t *resource) {
    ac_kafka_topic_limits limits = {0};
    size_t count;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]);
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (value && strcmp(name, "max.message.bytes") == 0)
            limits.max_bytes = strtoll(value, NULL, 10);
        if (value && strcmp(name, "cleanup.policy") == 0)
            limits.compacted = strstr(value, "compact") != NULL;
    }
    return limits;
}

ac_kafka_topic_limits ac_kafka_topic_describe(rd_kafka_t *client, const char *topic, int64_t deadline_ms) {
    ac_kafka_topic_limits limits = {0};
    rd_kafka_ConfigResource_t *resource = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    admin_call call = admin_begin(client, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, deadline_ms);
    rd_kafka_DescribeConfigs(client, &resource, 1, call.options, call.queue);
    if (!admin_wait(&call)) {
        size_t count;
        const rd_kafka_ConfigResource_t **results = rd_kafka_DescribeConfigs_result_resources(
            rd_kafka_event_DescribeConfigs_result(call.answer), &count);
        if (count)
            limits = read_limits(*results);
    }
    admin_end(&call);
    rd_kafka_ConfigResource_destroy(resource);
    return limits;
}
