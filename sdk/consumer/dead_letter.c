#include "consumer/dead_letter.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "kafka/topic.h"

enum { TIMEOUT_MS = 5000 };

typedef enum { WHOLE, WITHOUT_PAYLOAD, BARE, FORM_COUNT } form;

typedef struct {
    ac_dead_letter *letter;
    char *topic;
    bool pending;
    rd_kafka_resp_err_t code;
} parcel;

static const ac_pair defaults[] = {
    {"partitioner", "murmur2_random"},
    {"message.max.bytes", "1000000000"}, /* Leave the limit to the topic. */
    {0},
};

/* One record in a batch, so that one that is too large fails alone, and one batch in flight, so that a
 * failure cannot be taken for a delivery. */
static const ac_pair fixed[] = {
    {"acks", "all"}, {"batch.num.messages", "1"}, {"max.in.flight", "1"}, {"linger.ms", "0"}, {0}};

static void on_delivery(rd_kafka_t *, const rd_kafka_message_t *message, void *) {
    ((parcel *)message->_private)->code = message->err;
}

static void configure(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
}

static void add_text(rd_kafka_headers_t *headers, const char *name, const char *text) {
    rd_kafka_header_add(headers, name, -1, text ? text : "", -1);
}

static void add_number(rd_kafka_headers_t *headers, const char *name, int64_t number, size_t size) {
    uint64_t bytes = htobe64(number);
    rd_kafka_header_add(headers, name, -1, (char *)&bytes + sizeof bytes - size, (ssize_t)size);
}

static rd_kafka_headers_t *make_headers(const char *group, const ac_dead_letter *letter, form shape) {
    static const char *const timestamp_types[] = {"NoTimestampType", "CreateTime", "LogAppendTime"};
    const ac_event *event = letter->event;
    rd_kafka_headers_t *headers = rd_kafka_headers_new(event->header_count + 10);
    for (size_t i = 0; shape != BARE && i < event->header_count; i++)
        rd_kafka_header_add(headers, event->headers[i].name, -1, event->headers[i].value.data,
                            (ssize_t)event->headers[i].value.size);
    add_text(headers, "kafka_dlt-original-topic", event->topic);
    add_number(headers, "kafka_dlt-original-partition", event->partition, 4);
    add_number(headers, "kafka_dlt-original-offset", event->offset, 8);
    add_number(headers, "kafka_dlt-original-timestamp", event->timestamp_ms, 8);
    add_text(headers, "kafka_dlt-original-timestamp-type",
             timestamp_types[event->timestamp_type % AC_COUNT(timestamp_types)]);
    add_text(headers, "kafka_dlt-original-consumer-group", group);
    add_text(headers, "kafka_dlt-exception-fqcn", "aftercommit.DeadEvent");
    add_text(headers, "kafka_dlt-exception-message", letter->reason);
    if (shape != WHOLE)
        add_text(headers, "aftercommit_dlt-omitted", shape == BARE ? "payload,key,headers" : "payload");
    return headers;
}

static void send_parcel(rd_kafka_t *client, const char *group, parcel *own, form shape) {
    const ac_event *event = own->letter->event;
    ac_bytes key = shape == BARE ? (ac_bytes){0} : event->key;
    ac_bytes payload = shape == WHOLE ? event->payload : (ac_bytes){"", 0};
    rd_kafka_headers_t *headers = make_headers(group, own->letter, shape);
    rd_kafka_resp_err_t refusal =
        rd_kafka_producev(client, RD_KAFKA_V_TOPIC(own->topic), RD_KAFKA_V_KEY(key.data, key.size),
                          RD_KAFKA_V_VALUE((void *)payload.data, payload.size), RD_KAFKA_V_HEADERS(headers),
                          RD_KAFKA_V_OPAQUE(own), RD_KAFKA_V_END);
    own->code = refusal ? refusal : RD_KAFKA_RESP_ERR__MSG_TIMED_OUT;
    if (refusal)
        rd_kafka_headers_destroy(headers);
}

static void find_topic(rd_kafka_t *client, parcel *parcels, size_t place, int64_t deadline_ms) {
    parcel *own = &parcels[place];
    size_t first = 0;
    while (strcmp(parcels[first].topic, own->topic) != 0)
        first++;
    if (first < place) {
        own->letter->outcome = parcels[first].letter->outcome;
        own->pending = parcels[first].pending;
        return;
    }
    const ac_kafka_topic_plan plan = {.partitions = -1, .replication = -1};
    own->pending = ac_kafka_topic_find(client, own->topic, &plan, deadline_ms, &(int){0},
                                       &own->letter->outcome) == AC_OK;
}

static void settle(rd_kafka_t *client, parcel *own, form shape) {
    bool too_large = own->code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
                     own->code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
    own->pending = too_large && shape != BARE;
    own->letter->outcome = (ac_error){0};
    if (own->code) {
        ac_kafka_fail(client, own->code, &own->letter->outcome);
        ac_wrap(&own->letter->outcome, "could not publish to topic \"%s\"", own->topic);
    }
}

/* Deaths are rare, so each lot gets a producer of its own, with fresh secrets and no state to go stale. */
void ac_dead_letters_publish(const ac_consumer_options *options, ac_dead_letter *letters, size_t count) {
    rd_kafka_t *client;
    ac_error error;
    if (ac_kafka_open(&options->kafka, &(ac_kafka_role){RD_KAFKA_PRODUCER, defaults, fixed, configure, NULL},
                      &client, &error) != AC_OK) {
        for (size_t i = 0; i < count; i++)
            letters[i].outcome = error;
        return;
    }
    parcel *parcels = ac_alloc(count, sizeof *parcels);
    int64_t deadline_ms = ac_now_ms() + TIMEOUT_MS;
    for (size_t i = 0; i < count; i++) {
        parcels[i] = (parcel){.letter = &letters[i], .topic = ac_format("%s-dlt", letters[i].event->topic)};
        find_topic(client, parcels, i, deadline_ms);
    }
    deadline_ms = ac_now_ms() + TIMEOUT_MS;
    for (form shape = WHOLE; shape < FORM_COUNT; shape++) {
        for (size_t i = 0; i < count; i++)
            if (parcels[i].pending)
                send_parcel(client, options->group, &parcels[i], shape);
        rd_kafka_flush(client, ac_left_ms(deadline_ms));
        for (size_t i = 0; i < count; i++)
            if (parcels[i].pending)
                settle(client, &parcels[i], shape);
    }
    ac_kafka_close(client);
    for (size_t i = 0; i < count; i++)
        free(parcels[i].topic);
    free(parcels);
}
