/* A record's headers: as an event, stored and read back, and as an HTTP request or a Subscribe message. The
 * input is the stored form of headers, or else lines of names and values in turn. */
#include "consumer/event.h"
#include "fuzz.h"
#include "grpc/message.h"
#include "http/client.h"
#include "inbox/delivery.h"
#include "inbox/headers.h"

enum { MAX_FIELDS = 64 };

static ac_event *event_of(ac_bytes input) {
    ac_event record = {.topic = "orders", .key = input, .payload = input};
    if (input.size && *(const char *)input.data == '\0')
        return ac_event_unpack(&record, input);
    ac_bytes fields[MAX_FIELDS] = {0};
    size_t count = 0;
    while (input.size && count < MAX_FIELDS) {
        size_t before = input.size;
        char *line = next_line(&input);
        fields[count++] = (ac_bytes){line, before - input.size - 1};
    }
    ac_event *event = ac_event_new(&record, fields, count / 2);
    while (count)
        free((void *)fields[--count].data);
    return event;
}

static void must_survive_storing(const ac_event *event) {
    ac_event *copy = ac_event_copy(event);
    MUST(strcmp(copy->idempotency_key, event->idempotency_key) == 0 &&
         copy->header_count == event->header_count);
    for (size_t i = 0; i < event->header_count; i++)
        MUST(ac_bytes_equal(copy->headers[i].value, event->headers[i].value));
    ac_event_free(copy);
}

static void must_fit_http(const ac_event *event) {
    subscription_settings settings = {.name = "ship", .http.pass_headers = {(const char *[]){"tenant"}, 1}};
    json_t *headers = headers_of(&settings, event);
    const char *name;
    json_t *value;
    json_object_foreach (headers, name, value) {
        MUST(http_is_header_name(name) && json_is_string(value));
        MUST(http_is_header_value((ac_bytes){json_string_value(value), json_string_length(value)}));
    }
    MUST(json_object_get(headers, "ce-id"));
    json_decref(headers);
}

static void must_fit_grpc(const ac_event *event) {
    Aftercommit__V1__SubscribeResponse delivery;
    delivery_fill(&delivery, "ship", event);
    ProtobufCBinaryData packed = ac_message_pack(&delivery.base);
    ProtobufCMessage *received;
    MUST(ac_message_unpack(delivery.base.descriptor, ac_message_bytes(packed), &received, &(ac_error){0}) ==
         AC_OK);
    ac_message_free(received);
    free(packed.data);
    delivery_clear(&delivery);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ac_event *event = event_of((ac_bytes){data, size});
    MUST(*event->id && is_text(event->id) && strlen(event->id) <= AC_EVENT_MAX_ID_BYTES);
    MUST(!event->token || is_text(event->token));
    must_survive_storing(event);
    must_fit_http(event);
    must_fit_grpc(event);
    ac_event_free(event);
    return 0;
}
