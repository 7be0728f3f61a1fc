/* Sending records, and noting what becomes of them. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "relay/sink_state.h"

/* librdkafka's limit on unsent bytes counts neither keys nor headers. */
enum { MAX_UNMETERED_BYTES = 8 << 20, PROBE_TIMEOUT_MS = 1000, FLUSH_SLICE_MS = 100 };

static bool classify(rd_kafka_resp_err_t code, fault_kind *kind) {
    switch (code) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
        *kind = FAULT_SIZE;
        return true;
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
        *kind = FAULT_RECORD;
        return true;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT:
        *kind = FAULT_TOPIC;
        return true;
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
        *kind = FAULT_STALL;
        return true;
    default:
        return false;
    }
}

static void note_failure(sink *self, const sent_record *record, rd_kafka_resp_err_t code) {
    bool purged = code == RD_KAFKA_RESP_ERR__PURGE_QUEUE || code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
    if (!self->failure || !purged)
        self->failure = code;
    fault_kind kind;
    if (!record || record->topic->blamed || self->seen.count == MAX_FAULTS || !classify(code, &kind))
        return;
    record->topic->blamed = kind == FAULT_TOPIC || kind == FAULT_STALL;
    if (!self->seen.faults)
        self->seen.faults = ac_alloc(MAX_FAULTS, sizeof(fault));
    self->seen.faults[self->seen.count++] =
        (fault){kind, record->event, record->topic->name, rd_kafka_err2str(code)};
}

/* A record's opaque is its number since the last commit, from 1; the cursor has none. */
void sink_on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *record, void *) {
    /* A broker that has nothing from a producer yet takes any batch as its first. If the real first one had
     * failed, librdkafka concludes from the second that it arrived, and reports it without an offset. */
    rd_kafka_resp_err_t code = record->err          ? record->err
                               : record->offset < 0 ? RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER
                                                    : 0;
    sink *self = ac_kafka_context(producer);
    uintptr_t number = (uintptr_t)record->_private;
    if (!code && !number)
        self->cursor_offset = record->offset;
    if (!code)
        return;
    self->cursor_failed |= !number;
    note_failure(self, number ? &self->sent[number - 1] : NULL, code);
}

static bool kafka_answers(sink *self) {
    const rd_kafka_metadata_t *metadata;
    if (rd_kafka_metadata(self->producer, 0, NULL, &metadata, PROBE_TIMEOUT_MS))
        return false;
    rd_kafka_metadata_destroy(metadata);
    return true;
}

static ac_status fail(sink *self, ac_error *error) {
    rd_kafka_poll(self->producer, 0);
    self->seen.kafka_works = self->seen.count && !self->cursor_failed && kafka_answers(self);
    if (self->seen.kafka_works && self->seen.faults->kind == FAULT_STALL)
        self->care->stalled_ms = ac_now_ms();
    ac_kafka_fail(self->producer, self->failure, error);
    /* Asking for a second transaction changes nothing, and is answered with what broke the first. */
    rd_kafka_error_t *cause = self->in_transaction ? rd_kafka_begin_transaction(self->producer) : NULL;
    if (cause && (rd_kafka_error_txn_requires_abort(cause) || rd_kafka_error_is_fatal(cause))) {
        self->seen.forbidden = rd_kafka_error_code(cause) == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
        if (ac_kafka_check(self->producer, cause, error) != AC_OK)
            cause = NULL;
    }
    rd_kafka_error_destroy(cause);
    return ac_wrap(error, "could not publish");
}

/* librdkafka fails each record after relay.timeout; this only guards against its not doing so. */
static int64_t delivery_deadline_ms(const sink *self) {
    return sink_deadline_ms(self) + 3000;
}

ac_status sink_flush(sink *self, ac_error *error) {
    int64_t deadline_ms = delivery_deadline_ms(self);
    rd_kafka_resp_err_t code;
    /* After a failure librdkafka sends nothing more, and the rest would only time out. */
    do
        code = rd_kafka_flush(self->producer, FLUSH_SLICE_MS);
    while (code && !self->failure && ac_left_ms(deadline_ms));
    if (code && !self->failure)
        self->failure = code;
    self->unmetered_bytes = 0;
    return self->failure ? fail(self, error) : AC_OK;
}

static ac_status begin(sink *self, ac_error *error) {
    if (!self->transactional || self->in_transaction)
        return AC_OK;
    if (ac_kafka_check(self->producer, rd_kafka_begin_transaction(self->producer), error) != AC_OK)
        return ac_wrap(error, "could not begin a Kafka transaction");
    self->in_transaction = true;
    return AC_OK;
}

static rd_kafka_resp_err_t enqueue(sink *self, sink_topic *topic, const outbox_event *event,
                                   rd_kafka_headers_t *headers) {
    for (int64_t deadline_ms = 0;;) {
        rd_kafka_resp_err_t code = rd_kafka_producev(
            self->producer, RD_KAFKA_V_RKT(topic->handle), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
            RD_KAFKA_V_KEY(event->key.data, event->key.size),
            RD_KAFKA_V_VALUE((void *)event->payload.data, event->payload.size), RD_KAFKA_V_HEADERS(headers),
            RD_KAFKA_V_OPAQUE((void *)(uintptr_t)self->sent_count), // NOLINT(performance-no-int-to-ptr)
            RD_KAFKA_V_END);
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL || self->failure)
            return code;
        deadline_ms = deadline_ms ? deadline_ms : delivery_deadline_ms(self);
        if (!ac_left_ms(deadline_ms))
            return code;
        rd_kafka_poll(self->producer, ac_left_ms(deadline_ms));
    }
}

ac_status sink_send(sink *self, sink_topic *topic, const outbox_event *event, const record_origin *origin,
                    ac_error *error) {
    AC_TRY(begin(self, error));
    if (self->sent_count == self->sent_capacity) {
        self->sent_capacity = AC_MAX(2 * self->sent_capacity, 1024);
        self->sent = ac_realloc(self->sent, self->sent_capacity, sizeof *self->sent);
    }
    sent_record *record = &self->sent[self->sent_count++];
    *record = (sent_record){event->ref, topic};
    topic->facts.unused = false;
    rd_kafka_headers_t *headers = record_headers(event, origin);
    rd_kafka_resp_err_t code = enqueue(self, topic, event, headers);
    if (code) {
        rd_kafka_headers_destroy(headers);
        note_failure(self, record, code);
    }
    /* Serving reports frees their records while those are still in the processor's cache. */
    if (self->sent_count % 1024 == 0)
        rd_kafka_poll(self->producer, 0);
    self->unmetered_bytes += event->key.size + event->headers.size + event->subject.size + event->type.size +
                             event->content_type.size;
    return self->failure || self->unmetered_bytes > MAX_UNMETERED_BYTES ? sink_flush(self, error) : AC_OK;
}

static void send_cursor(sink *self, const cursor *mark) {
    char *text = cursor_encode(mark);
    rd_kafka_resp_err_t code;
    int64_t deadline_ms = delivery_deadline_ms(self);
    while ((code = rd_kafka_producev(
                self->producer, RD_KAFKA_V_TOPIC(self->cursor_topic), RD_KAFKA_V_PARTITION(0),
                RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY("cursor", strlen("cursor")),
                RD_KAFKA_V_VALUE(text, strlen(text)), RD_KAFKA_V_END)) == RD_KAFKA_RESP_ERR__QUEUE_FULL &&
           ac_left_ms(deadline_ms))
        rd_kafka_poll(self->producer, ac_left_ms(deadline_ms));
    free(text);
    if (code)
        note_failure(self, NULL, code);
    self->written_beat = mark->beat;
}

void sink_touch_cursor(sink *self) {
    ac_error ignored;
    if (self->transactional && begin(self, &ignored) == AC_OK) {
        send_cursor(self, &(cursor){0});
        rd_kafka_flush(self->producer, PROBE_TIMEOUT_MS);
    }
}

static ac_status commit_transaction(sink *self, const cursor *mark, ac_error *error) {
    int64_t marker_offset = self->cursor_offset + 1;
    AC_TRY(begin(self, error));
    send_cursor(self, mark);
    AC_TRY(sink_flush(self, error));
    /* Kafka 4.3 and 4.4 write no commit marker to a partition that has no leader at that moment. */
    if (self->cursor_offset <= marker_offset)
        return ac_fail(error, AC_RETRY, "Kafka has no record of the last transaction's commit");
    /* Whatever the outcome, only the next producer may settle it. */
    self->in_transaction = false;
    if (ac_kafka_check(self->producer,
                       rd_kafka_commit_transaction(self->producer, ac_left_ms(sink_deadline_ms(self))),
                       error) != AC_OK)
        return ac_wrap(error, "could not commit a Kafka transaction");
    return AC_OK;
}

/* Here the database keeps the position, and a cursor now and then shows that this outbox is alive. */
static ac_status confirm(sink *self, const cursor *mark, ac_error *error) {
    ac_status status = sink_flush(self, error);
    if (status == AC_OK && mark->beat != self->written_beat) {
        send_cursor(self, mark);
        status = sink_flush(self, error);
    }
    return status;
}

ac_status sink_commit(sink *self, const cursor *mark, ac_error *error) {
    ac_kafka_close(self->reader);
    self->reader = NULL;
    AC_TRY(self->transactional ? commit_transaction(self, mark, error) : confirm(self, mark, error));
    self->sent_count = 0;
    self->committed_us = ac_now_us();
    return AC_OK;
}
