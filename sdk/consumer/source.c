/* The client and its membership of the group. */
#include <stdlib.h>

#include "base/clock.h"
#include "consumer/source_state.h"
#include "kafka/client.h"

enum {
    JOIN_PATIENCE_MS = 15000, /* Out of the group for this long is trouble... */
    REOPEN_MS = 60000,        /* ...and for this long calls for a new client, which reads its secrets anew. */
    ERROR_MEMORY_MS = 10000,
    CLOSE_MS = 3000,
    QUEUE_BACKOFF_VERSION = 0x020200ff, /* From it on, a full queue stops the fetching for a set time. */
};

static void set_assigned(ac_source *source, const rd_kafka_topic_partition_list_t *partitions) {
    if (source->assigned) {
        rd_kafka_topic_partition_list_destroy(source->assigned);
        source->left_ms = ac_now_ms();
    }
    source->assigned = partitions ? rd_kafka_topic_partition_list_copy(partitions) : NULL;
    source->changed = true;
}

void ac_source_fetch_nothing(rd_kafka_t *client) {
    rd_kafka_topic_partition_list_t *none = rd_kafka_topic_partition_list_new(0);
    rd_kafka_assign(client, none);
    rd_kafka_topic_partition_list_destroy(none);
}

static void on_rebalance(rd_kafka_t *client, rd_kafka_resp_err_t change,
                         rd_kafka_topic_partition_list_t *partitions, void *) {
    ac_source *source = ac_kafka_context(client);
    bool gained = change == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    set_assigned(source, gained ? partitions : NULL);
    source->revoking = !gained && !source->closing;
    if (gained)
        ac_source_fetch_nothing(client); /* Until the database has given the positions. */
    else if (source->closing)
        rd_kafka_assign(client, NULL);
}

static void configure(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
}

static rd_kafka_queue_t *with_doorbell(const ac_source *source, rd_kafka_queue_t *queue) {
    const uint64_t one = 1;
    rd_kafka_queue_io_event_enable(queue, source->consumer->doorbell, &one, sizeof one);
    return queue;
}

static ac_status open_client(ac_source *source, ac_error *error) {
    const ac_plan *plan = &source->consumer->plan;
    const ac_pair defaults[] = {
        {"session.timeout.ms", "10000"},
        {"heartbeat.interval.ms", "500"},
        {"topic.metadata.refresh.interval.ms", "3000"}, /* How soon a new topic or partition is noticed. */
        {"metadata.max.age.ms", "900000"},
        {"queued.min.messages", "6000"},
        {"queued.max.messages.kbytes", "2048"},
        {"fetch.max.bytes", "1048576"},
        {"fetch.wait.max.ms", "100"},
        {"fetch.error.backoff.ms", "100"},
        {rd_kafka_version() >= QUEUE_BACKOFF_VERSION ? "fetch.queue.backoff.ms" : NULL, "10"},
        {0},
    };
    const ac_pair fixed[] = {
        {"group.id", plan->options.group},
        {"partition.assignment.strategy", "range,roundrobin"},
        {"isolation.level", "read_committed"},
        {"enable.auto.commit", "false"},
        {"enable.auto.offset.store", "false"},
        {"enable.partition.eof", "true"},
        {"auto.offset.reset", "error"},
        /* It is for producers, yet librdkafka refuses a consumer that fetches less at a time. */
        {"message.max.bytes", "1000000"},
        {0},
    };
    ac_kafka_role role = {RD_KAFKA_CONSUMER, defaults, fixed, configure, source};
    source->opened_ms = ac_now_ms();
    AC_TRY(ac_kafka_open(&plan->options.kafka, &role, &source->client, error));
    rd_kafka_poll_set_consumer(source->client);
    source->events = with_doorbell(source, rd_kafka_queue_get_consumer(source->client));
    source->records = with_doorbell(source, rd_kafka_queue_new(source->client));
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < plan->topics.count; i++)
        rd_kafka_topic_partition_list_add(topics, plan->topics.at[i], RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(source->client, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    return code ? ac_fail(error, AC_FATAL, "could not subscribe: %s", rd_kafka_err2str(code)) : AC_OK;
}

static void *destroy(void *client) {
    ac_kafka_close(client);
    return NULL;
}

/* librdkafka 2.0 never finishes destroying a client that was fetching a topic when it was deleted. */
static void destroy_or_leave(rd_kafka_t *client) {
    pthread_t thread = ac_thread_start("ac-kafka-close", destroy, client);
    struct timespec until = {.tv_sec = (ac_wall_us() / 1000 + CLOSE_MS) / 1000 + 1};
    if (pthread_timedjoin_np(thread, NULL, &until) != 0)
        pthread_detach(thread);
}

static void close_client(ac_source *source) {
    if (!source->client)
        return;
    ac_source_let_go(source);
    source->closing = true;
    rd_kafka_error_t *refusal = rd_kafka_consumer_close_queue(source->client, source->events);
    for (int64_t deadline_ms = ac_now_ms() + CLOSE_MS;
         !refusal && !rd_kafka_consumer_closed(source->client) && ac_left_ms(deadline_ms);) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(source->events, 10);
        if (message)
            rd_kafka_message_destroy(message);
    }
    rd_kafka_error_destroy(refusal);
    rd_kafka_queue_io_event_enable(source->events, -1, NULL, 0);
    rd_kafka_queue_io_event_enable(source->records, -1, NULL, 0);
    rd_kafka_queue_destroy(source->records);
    rd_kafka_queue_destroy(source->events);
    destroy_or_leave(source->client);
    source->client = NULL;
    source->closing = false;
    set_assigned(source, NULL);
}

ac_status ac_source_new(ac_consumer *consumer, ac_source **source, ac_error *error) {
    *source = ac_alloc(1, sizeof **source);
    **source = (ac_source){.consumer = consumer, .left_ms = ac_now_ms()};
    return open_client(*source, error);
}

void ac_source_free(ac_source *source) {
    close_client(source);
    free(source);
}

void ac_source_complain(ac_source *source, const ac_error *error) {
    source->failed_ms = ac_now_ms();
    ac_engine_trouble(source->consumer, AC_TROUBLE_KAFKA, error);
}

void ac_source_complain_of(ac_source *source, const rd_kafka_message_t *message) {
    ac_error error;
    ac_fail(&error, AC_RETRY, "could not read from Kafka: %s", rd_kafka_message_errstr(message));
    ac_source_complain(source, &error);
}

static bool needs_new_client(const ac_source *source) {
    if (source->client && ac_kafka_is_stale(source->client))
        return true;
    if (source->client && rd_kafka_fatal_error(source->client, NULL, 0))
        return ac_now_ms() - source->opened_ms > JOIN_PATIENCE_MS;
    return !source->assigned && ac_now_ms() - AC_MAX(source->left_ms, source->opened_ms) > REOPEN_MS;
}

/* Out of the group, the last complaint stands: it is not repeated, and most likely is the cause. */
static void watch_membership(ac_source *source) {
    ac_error error;
    bool explained = source->failed_ms >= source->left_ms;
    if (source->assigned && source->failed_ms &&
        (ac_now_ms() - source->failed_ms > ERROR_MEMORY_MS || source->changed)) {
        source->failed_ms = 0;
        ac_engine_trouble(source->consumer, AC_TROUBLE_KAFKA, NULL);
    } else if (!source->assigned && !explained && ac_now_ms() - source->left_ms > JOIN_PATIENCE_MS) {
        ac_kafka_fail(source->client, RD_KAFKA_RESP_ERR__TIMED_OUT, &error);
        ac_wrap(&error, "could not join the Kafka group \"%s\"", source->consumer->plan.options.group);
        ac_source_complain(source, &error);
    }
}

bool ac_source_poll(ac_source *source) {
    if (!source->client)
        return needs_new_client(source);
    for (rd_kafka_message_t *message; (message = rd_kafka_consumer_poll(source->client, 0));) {
        ac_source_complain_of(source, message);
        rd_kafka_message_destroy(message);
    }
    watch_membership(source);
    return source->changed || needs_new_client(source);
}

int64_t ac_source_patience_ms(const ac_source *source) {
    char text[24] = "0";
    if (source->client)
        rd_kafka_conf_get(rd_kafka_conf(source->client), "max.poll.interval.ms", text,
                          &(size_t){sizeof text});
    return strtoll(text, NULL, 10);
}

void ac_source_let_go(ac_source *source) {
    if (source->revoking)
        rd_kafka_assign(source->client, NULL);
    source->revoking = false;
}

void ac_source_assignment(ac_source *source, ac_tenure *tenure, char **cluster) {
    if (needs_new_client(source)) {
        ac_error error;
        close_client(source);
        if (open_client(source, &error) != AC_OK)
            ac_source_complain(source, &error);
    }
    source->changed = false;
    tenure->track_count = source->assigned ? source->assigned->cnt : 0;
    tenure->tracks = ac_alloc(tenure->track_count, sizeof(ac_track));
    for (size_t i = 0; i < tenure->track_count; i++) {
        const rd_kafka_topic_partition_t *given = &source->assigned->elems[i];
        tenure->tracks[i] = (ac_track){.topic = ac_strdup(given->topic),
                                       .partition = given->partition,
                                       .end_offset = -1,
                                       .committed_offset = -1};
    }
    char *id = source->assigned ? rd_kafka_clusterid(source->client, 0) : NULL;
    *cluster = ac_strdup(id);
    if (id)
        rd_kafka_mem_free(source->client, id);
}
