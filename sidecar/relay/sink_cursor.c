/* Reading the newest cursor from its topic. */
#include <poll.h>

#include "base/clock.h"
#include "relay/sink_state.h"

enum { FIRST_WINDOW = 16, SETTLE_PAUSE_MS = 5 };

static const ac_pair topic_config[] = {{"cleanup.policy", "compact"}, {"segment.ms", "3600000"}, {0}};
static const ac_kafka_topic_plan topic_plan = {.partitions = 1, .replication = -1, .config = topic_config};

static ac_status open_reader(sink *self, ac_error *error) {
    /* It joins no group, so it needs no right beyond reading the topic. */
    static const ac_pair fixed[] = {{"isolation.level", "read_committed"}, {"enable.partition.eof", "true"},
                                    {"enable.auto.commit", "false"},       {"auto.commit.enable", "false"},
                                    {"auto.offset.reset", "earliest"},     {"fetch.wait.max.ms", "5"},
                                    {"fetch.error.backoff.ms", "20"},      {0}};
    ac_kafka_role role = {.type = RD_KAFKA_CONSUMER, .fixed = fixed};
    return self->reader ? AC_OK : ac_kafka_open(self->options, &role, &self->reader, error);
}

static ac_status watermarks(sink *self, rd_kafka_t *client, int64_t deadline_ms, int64_t *low, int64_t *high,
                            ac_error *error) {
    for (;; poll(NULL, 0, SETTLE_PAUSE_MS)) {
        rd_kafka_resp_err_t code = rd_kafka_query_watermark_offsets(client, self->cursor_topic, 0, low, high,
                                                                    ac_left_ms(deadline_ms));
        /* A topic that was just made, or is changing its leader. */
        bool passing = code == RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION ||
                       code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
        if (!passing || !ac_left_ms(deadline_ms))
            return code ? ac_kafka_fail(client, code, error) : AC_OK;
    }
}

/* A read_committed client ends at the first open transaction, and the producer at the very end. */
static ac_status find_end(sink *self, cursor_reading how, int64_t deadline_ms, int64_t *low, int64_t *stable,
                          ac_error *error) {
    int64_t high = 0;
    if (how == CURSOR_SETTLED)
        AC_TRY(watermarks(self, self->producer, deadline_ms, low, &high, error));
    for (;; poll(NULL, 0, SETTLE_PAUSE_MS)) {
        AC_TRY(watermarks(self, self->reader, deadline_ms, low, stable, error));
        if (*stable >= high)
            return AC_OK;
        if (!ac_left_ms(deadline_ms))
            return ac_fail(error, AC_RETRY, "another producer has a transaction open on it");
    }
}

static ac_status read_from(sink *self, rd_kafka_topic_t *topic, int64_t offset, int64_t end,
                           int64_t deadline_ms, cursor *mark, bool *found, ac_error *error) {
    if (rd_kafka_consume_start(topic, 0, offset) != 0)
        return ac_kafka_fail(self->reader, rd_kafka_last_error(), error);
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    for (bool done = false; !done && !code;) {
        rd_kafka_message_t *record = rd_kafka_consume(topic, 0, ac_left_ms(deadline_ms));
        if (!record) {
            code = RD_KAFKA_RESP_ERR__TIMED_OUT;
            break;
        }
        cursor read;
        if (record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            done = record->offset >= end;
        } else if (!(code = record->err) && cursor_decode((ac_bytes){record->payload, record->len}, &read)) {
            *mark = read;
            *found = true;
            done = record->offset >= end;
        }
        rd_kafka_message_destroy(record);
    }
    rd_kafka_consume_stop(topic, 0);
    return code ? ac_kafka_fail(self->reader, code, error) : AC_OK;
}

/* The end may hold only markers and aborted cursors, so ever longer tails are read. */
static ac_status read_tail(sink *self, rd_kafka_topic_t *topic, cursor_reading how, int64_t deadline_ms,
                           cursor *mark, bool *found, ac_error *error) {
    int64_t low;
    int64_t end;
    int partitions;
    AC_TRY(ac_kafka_topic_find(self->reader, self->cursor_topic, NULL, deadline_ms, &partitions, error));
    AC_TRY(find_end(self, how, deadline_ms, &low, &end, error));
    for (int64_t start = end, window = FIRST_WINDOW; start > low && !*found; window *= 16) {
        start = AC_MAX(low, end - window);
        AC_TRY(read_from(self, topic, start, end, deadline_ms, mark, found, error));
    }
    return AC_OK;
}

ac_status sink_read_cursor(sink *self, cursor_reading how, cursor *mark, bool *found, ac_error *error) {
    int64_t deadline_ms = sink_deadline_ms(self);
    int partitions;
    *found = false;
    AC_TRY(open_reader(self, error));
    ac_status status =
        ac_kafka_topic_find(self->producer, self->cursor_topic, how == CURSOR_SETTLED ? &topic_plan : NULL,
                            deadline_ms, &partitions, error);
    if (status == AC_REJECT && how == CURSOR_GLANCE && partitions == 0)
        return AC_OK;
    if (status == AC_OK) {
        rd_kafka_topic_t *topic = rd_kafka_topic_new(self->reader, self->cursor_topic, NULL);
        status = read_tail(self, topic, how, deadline_ms, mark, found, error);
        rd_kafka_topic_destroy(topic);
    }
    return status == AC_OK
               ? AC_OK
               : ac_wrap(error, "could not read the cursor from topic \"%s\"", self->cursor_topic);
}
