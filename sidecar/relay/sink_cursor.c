/* Reading the newest cursor from its topic. */
#include <poll.h>

#include "base/clock.h"
#include "relay/sink_state.h"

enum { FIRST_WINDOW = 16, RETRY_PAUSE_MS = 10, ATTEMPT_MS = 2000 };

static const ac_pair topic_config[] = {{"cleanup.policy", "compact"}, {"segment.ms", "3600000"}, {0}};
static const ac_kafka_topic_plan topic_plan = {.partitions = 1, .replication = -1, .config = topic_config};

/* `*offset` says which, and receives it. rd_kafka_query_watermark_offsets() outwaits its timeout on a dead
 * broker. */
static ac_status find_offset(sink *self, rd_kafka_t *client, int64_t deadline_ms, int64_t *offset,
                             ac_error *error) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_t *partition = rd_kafka_topic_partition_list_add(list, self->cursor_topic, 0);
    rd_kafka_resp_err_t code;
    /* The topic may have just been made, or be changing its leader. */
    do {
        partition->offset = *offset;
        partition->err = RD_KAFKA_RESP_ERR_NO_ERROR;
        code = rd_kafka_offsets_for_times(client, list, AC_MIN(ac_left_ms(deadline_ms), ATTEMPT_MS));
        code = code                                       ? code
               : partition->offset < 0 && !partition->err ? RD_KAFKA_RESP_ERR__TIMED_OUT
                                                          : partition->err;
    } while (code && ac_left_ms(deadline_ms) && poll(NULL, 0, RETRY_PAUSE_MS) == 0);
    *offset = partition->offset;
    rd_kafka_topic_partition_list_destroy(list);
    return code ? ac_kafka_fail(client, code, error) : AC_OK;
}

/* A read_committed client ends at the first open transaction, and the producer at the very end. */
static ac_status find_end(sink *self, cursor_reading how, int64_t deadline_ms, int64_t *stable,
                          ac_error *error) {
    int64_t high = RD_KAFKA_OFFSET_END;
    if (how == CURSOR_SETTLED)
        AC_TRY(find_offset(self, self->producer, deadline_ms, &high, error));
    for (;; poll(NULL, 0, RETRY_PAUSE_MS)) {
        *stable = RD_KAFKA_OFFSET_END;
        AC_TRY(find_offset(self, self->reader, deadline_ms, stable, error));
        if (*stable >= high)
            return AC_OK;
        if (!ac_left_ms(deadline_ms - ATTEMPT_MS / 4)) {
            sink_touch_cursor(self);
            return ac_fail(error, AC_RETRY, "a transaction is still open on it");
        }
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
    int64_t low = RD_KAFKA_OFFSET_BEGINNING;
    int64_t end;
    int partitions;
    AC_TRY(ac_kafka_topic_find(self->reader, self->cursor_topic, NULL, deadline_ms, &partitions, error));
    AC_TRY(find_offset(self, self->reader, deadline_ms, &low, error));
    AC_TRY(find_end(self, how, deadline_ms, &end, error));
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
    if (!self->reader)
        AC_TRY(ac_kafka_open_reader(self->options, "read_committed", &self->reader, error));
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
