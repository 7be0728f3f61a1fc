#include "inbox/delivery.h"

#include <stdlib.h>

#include "check/wire.h"
#include "grpc/message.h"

static ProtobufCBinaryData binary(ac_bytes bytes) {
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

static void fill_headers(Aftercommit__V1__SubscribeResponse *message, const ac_event *event) {
    size_t count = event->header_count;
    message->n_headers = count;
    message->headers = ac_alloc(count, sizeof(void *) + sizeof(Aftercommit__V1__Header));
    Aftercommit__V1__Header *headers = (Aftercommit__V1__Header *)(message->headers + count);
    for (size_t i = 0; i < count; i++) {
        aftercommit__v1__header__init(&headers[i]);
        headers[i].name = (char *)event->headers[i].name;
        headers[i].value = binary(event->headers[i].value);
        if (event->headers[i].value.data)
            headers[i].content_case = AFTERCOMMIT__V1__HEADER__CONTENT_VALUE;
        message->headers[i] = &headers[i];
    }
}

void delivery_fill(Aftercommit__V1__SubscribeResponse *message, const char *consumer, const ac_event *event) {
    aftercommit__v1__subscribe_response__init(message);
    message->attempt = (uint32_t)event->attempt;
    message->consumer = (char *)consumer;
    message->event_id = (char *)event->id;
    message->idempotency_key = (char *)event->idempotency_key;
    message->type = (char *)event->type;
    message->source = (char *)event->source;
    message->subject = (char *)event->subject;
    message->time = (char *)event->time;
    message->content_type = (char *)event->content_type;
    message->commit_token = (char *)event->token;
    message->key = binary(event->key);
    if (event->key.data)
        message->key_kind_case = AFTERCOMMIT__V1__SUBSCRIBE_RESPONSE__KEY_KIND_KEY;
    message->payload = binary(event->payload);
    if (event->payload.data)
        message->payload_kind_case = AFTERCOMMIT__V1__SUBSCRIBE_RESPONSE__PAYLOAD_KIND_PAYLOAD;
    fill_headers(message, event);
    message->topic = (char *)event->topic;
    message->partition = event->partition;
    message->offset = event->offset;
    message->check = event->answer ? ac_answer_to_wire(event->answer) : NULL;
}

void delivery_clear(Aftercommit__V1__SubscribeResponse *message) {
    free((void *)message->headers);
    ac_message_free(message->check);
}
