/* Takes a subscription's events until it has them all, and checks each, and each key's order. `via` is how:
 *   stream  Inbox.Subscribe at `socket`. `answer` is ack, insert (an ack with a statement) or reject.
 *   http    A server on `port`.
 *   file    What a client in another language wrote to `path`: lines of topic, key and payload. */
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "aftercommit/v1/inbox.pb-c.h"
#include "base/clock.h"
#include "base/text.h"
#include "client/encode.h"
#include "grpc/channel.h"
#include "tally.h"
#include "writer.h"

#define STEP(name) AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__STEP_##name

enum { IN_FLIGHT = 64, POLL_MS = 250 };

static void count_event(tally *count, const char *topic, ac_bytes key, ac_bytes payload) {
    const workload *work = &count->work;
    int64_t n = tally_number(payload);
    tally_add(count, n % work->topics * work->keys + n % work->keys, topic, key, payload);
}

static void send_request(ac_grpc_call *call, const Aftercommit__V1__SubscribeRequest *request) {
    if (ac_grpc_write(call, &request->base, INT64_MAX) != AC_GRPC_DONE)
        die("the stream has ended");
}

static void acknowledge(ac_grpc_call *call, uint64_t delivery_id, const order *inserted) {
    Aftercommit__V1__SubscribeRequest__Ack ack = AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__ACK__INIT;
    ack.delivery_id = delivery_id;
    ac_scratch *scratch = NULL;
    if (inserted) {
        ac_statement insert = {.sql = INSERT_ORDER,
                               AC_PARAMS(AC_TEXT(inserted->number), AC_TEXT(inserted->key))};
        ac_encoded_work encoded;
        ac_error error;
        must(ac_encode_work(&(ac_work){.statements = &insert, .statement_count = 1}, &scratch, &encoded,
                            &error),
             &error);
        ack.statements = encoded.statements;
        ack.n_statements = encoded.n_statements;
    }
    Aftercommit__V1__SubscribeRequest request = AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__INIT;
    request.step_case = STEP(ACK);
    request.ack = &ack;
    send_request(call, &request);
    ac_scratch_free(scratch);
}

static void reject(ac_grpc_call *call, uint64_t delivery_id) {
    Aftercommit__V1__SubscribeRequest__Reject step = AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__REJECT__INIT;
    step.delivery_id = delivery_id;
    Aftercommit__V1__SubscribeRequest request = AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__INIT;
    request.step_case = STEP(REJECT);
    request.reject = &step;
    send_request(call, &request);
}

static ac_grpc_call *subscribe(ac_grpc_channel *channel) {
    const ac_grpc_invocation invocation = {.path = "/aftercommit.v1.Inbox/Subscribe",
                                           .response = &aftercommit__v1__subscribe_response__descriptor,
                                           .deadline_ms = INT64_MAX};
    ac_grpc_call *call;
    ac_error error;
    must(ac_grpc_start(channel, &invocation, NULL, NULL, NULL, &call, &error), &error);
    Aftercommit__V1__SubscribeRequest__Open open = AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__OPEN__INIT;
    open.subscription = (char *)option_text("subscription", NULL);
    open.max_in_flight = IN_FLIGHT;
    Aftercommit__V1__SubscribeRequest request = AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__INIT;
    request.step_case = STEP(OPEN);
    request.open = &open;
    send_request(call, &request);
    return call;
}

static void receive_stream(tally *count) {
    bool rejecting = strcmp(option_text("answer", "ack"), "reject") == 0;
    bool inserting = strcmp(option_text("answer", "ack"), "insert") == 0;
    ac_grpc_channel *channel;
    ac_error error;
    must(ac_grpc_channel_open(&(ac_endpoint){.address = option_text("socket", NULL)}, &channel, &error),
         &error);
    ac_grpc_call *call = subscribe(channel);
    ProtobufCMessage *message;
    while (rejecting ? !stop_requested() : !tally_is_complete(count)) {
        ac_grpc_io io = ac_grpc_read(call, ac_now_ms() + POLL_MS, &message, &error);
        if (io == AC_GRPC_TIMEOUT)
            continue;
        if (io != AC_GRPC_DONE)
            die("the stream has ended");
        const Aftercommit__V1__SubscribeResponse *delivery = (Aftercommit__V1__SubscribeResponse *)message;
        if (rejecting) {
            reject(call, delivery->delivery_id);
        } else {
            count_event(count, delivery->topic, ac_message_bytes(delivery->key),
                        ac_message_bytes(delivery->payload));
            acknowledge(call, delivery->delivery_id, inserting ? &count->expected : NULL);
        }
        ac_message_free(message);
    }
    ac_grpc_close_writes(call);
    if (ac_grpc_read(call, INT64_MAX, &message, &error) != AC_GRPC_CLOSED)
        die("an event arrived after the last");
    ac_grpc_call_free(call);
    ac_grpc_channel_close(channel);
}

static void on_request(struct evhttp_request *request, void *count) {
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    count_event(count, evhttp_find_header(headers, "aftercommit-topic"),
                ac_text_bytes(evhttp_find_header(headers, "ce-partitionkey")),
                (ac_bytes){evbuffer_pullup(body, -1), evbuffer_get_length(body)});
    evhttp_send_reply(request, HTTP_NOCONTENT, NULL, NULL);
}

static void receive_http(tally *count) {
    struct event_base *loop = event_base_new();
    struct evhttp *server = evhttp_new(loop);
    if (evhttp_bind_socket(server, "127.0.0.1", (uint16_t)option_int("port", 0)) != 0)
        die("could not listen: %m");
    evhttp_set_gencb(server, on_request, count);
    while (!tally_is_complete(count)) {
        event_base_loopexit(loop, &(struct timeval){.tv_usec = POLL_MS * 100});
        event_base_dispatch(loop);
    }
    event_base_loop(loop, EVLOOP_NONBLOCK); /* The last answers. */
    evhttp_free(server);
    event_base_free(loop);
}

static void receive_file(tally *count) {
    FILE *file = fopen(option_text("path", NULL), "r");
    if (!file)
        die("could not open the events: %m");
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        char *rest = line;
        const char *topic = strsep(&rest, "\t");
        const char *key = strsep(&rest, "\t");
        count_event(count, topic, ac_text_bytes(key), ac_text_bytes(strsep(&rest, "\n")));
    }
    if (!tally_is_complete(count))
        die("events are missing");
    free(line);
    (void)fclose(file);
}

void receive_command(void) {
    workload work = workload_open();
    tally count = tally_open(work.topics * work.keys);
    const char *via = option_text("via", NULL);
    if (strcmp(via, "stream") == 0)
        receive_stream(&count);
    else if (strcmp(via, "http") == 0)
        receive_http(&count);
    else
        receive_file(&count);
    tally_report(&count);
}
