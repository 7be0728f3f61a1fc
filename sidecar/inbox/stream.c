#include "inbox/stream.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"

enum { MAX_STREAMS = 256, OPEN_TIMEOUT_MS = 30000, POLL_MS = 100, GOODBYE_MS = 250, GOODBYE_POLL_MS = 5 };

typedef struct {
    const sidecar *host;
    ac_grpc_call *call;
    const subscription *subscription;
    subscriber *subscriber;
    ac_error error;
} stream;

static grpc_status_code end_with(stream *self, grpc_status_code code, const char *message) {
    ac_fail(&self->error, AC_REJECT, "%s", message);
    return code;
}

static grpc_status_code end_for_stop(stream *self) {
    return end_with(self, GRPC_STATUS_UNAVAILABLE, "the sidecar is stopping; subscribe again");
}

static grpc_status_code join(stream *self, const subscription_list *subscriptions,
                             const Aftercommit__V1__SubscribeRequest *first) {
    if (first->step_case != AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__STEP_OPEN)
        return end_with(self, GRPC_STATUS_INVALID_ARGUMENT, "the first request must be `open`");
    const char *name = first->open->subscription;
    for (size_t i = 0; i < subscriptions->count; i++)
        if (strcmp(subscriptions->items[i].settings->name, name) == 0)
            self->subscription = &subscriptions->items[i];
    if (!self->subscription) {
        ac_fail(&self->error, AC_REJECT, "the sidecar's config has no subscription \"%.200s\"", name);
        return GRPC_STATUS_NOT_FOUND;
    }
    if (!self->subscription->hub)
        return end_with(self, GRPC_STATUS_FAILED_PRECONDITION, "this subscription is delivered over HTTP");
    self->subscriber = hub_join(self->subscription->hub, self->call, AC_MAX(first->open->max_in_flight, 1));
    return GRPC_STATUS_OK;
}

static grpc_status_code open_stream(stream *self, const subscription_list *subscriptions) {
    ProtobufCMessage *first = NULL;
    ac_grpc_io outcome = AC_GRPC_TIMEOUT;
    for (int64_t deadline_ms = ac_now_ms() + OPEN_TIMEOUT_MS;
         outcome == AC_GRPC_TIMEOUT && ac_left_ms(deadline_ms);) {
        if (self->host->stop_deadline_ms)
            return end_for_stop(self);
        outcome = ac_grpc_read(self->call, ac_now_ms() + POLL_MS, &first, &self->error);
    }
    if (outcome == AC_GRPC_MALFORMED)
        return GRPC_STATUS_INVALID_ARGUMENT;
    if (outcome != AC_GRPC_DONE)
        return end_with(self, GRPC_STATUS_INVALID_ARGUMENT, "the stream must begin with `open`");
    grpc_status_code code = join(self, subscriptions, (Aftercommit__V1__SubscribeRequest *)first);
    ac_message_free(first);
    return code;
}

/* 0 if the request names no delivery. */
static uint64_t delivery_of(const Aftercommit__V1__SubscribeRequest *request) {
    switch (request->step_case) {
    case AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__STEP_ACK:
        return request->ack->delivery_id;
    case AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__STEP_RETRY:
        return request->retry->delivery_id;
    case AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__STEP_REJECT:
        return request->reject->delivery_id;
    case AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__STEP_EXTEND:
        return request->extend->delivery_id;
    default:
        return 0;
    }
}

/* A goodbye and a broken stream both end the reading; only a broken one also ends the call, a moment later.
 */
static grpc_status_code judge_silence(stream *self) {
    if (subscriber_drain(self->subscriber))
        return GRPC_STATUS_OK;
    for (int64_t deadline_ms = ac_now_ms() + GOODBYE_MS; ac_left_ms(deadline_ms);) {
        if (ac_grpc_is_over(self->call))
            return GRPC_STATUS_CANCELLED;
        poll(NULL, 0, GOODBYE_POLL_MS);
    }
    return GRPC_STATUS_OK;
}

static bool has_drained(stream *self) {
    int64_t deadline_ms = subscription_drain_deadline_ms(self->host);
    return deadline_ms && (subscriber_drain(self->subscriber) || !ac_left_ms(deadline_ms));
}

static grpc_status_code take_answers(stream *self) {
    while (!has_drained(self)) {
        ProtobufCMessage *message;
        ac_grpc_io outcome = ac_grpc_read(self->call, ac_now_ms() + POLL_MS, &message, &self->error);
        if (outcome == AC_GRPC_CLOSED)
            return judge_silence(self);
        if (outcome == AC_GRPC_MALFORMED)
            return GRPC_STATUS_INVALID_ARGUMENT;
        if (outcome == AC_GRPC_TIMEOUT)
            continue;
        Aftercommit__V1__SubscribeRequest *request = (Aftercommit__V1__SubscribeRequest *)message;
        uint64_t id = delivery_of(request);
        if (id == 0) {
            ac_message_free(request);
            return end_with(self, GRPC_STATUS_INVALID_ARGUMENT,
                            "after `open`, each request must be `ack`, `retry`, `reject` or `extend`, with a "
                            "delivery_id");
        }
        subscriber_answer(self->subscriber, id, request);
    }
    return end_for_stop(self);
}

static void handle_subscribe(ac_grpc_call *call, void *context) {
    const subscription_list *subscriptions = context;
    stream self = {.host = subscriptions->host, .call = call};
    grpc_status_code code = open_stream(&self, subscriptions);
    if (code == GRPC_STATUS_OK) {
        code = take_answers(&self);
        bool stopping = self.host->stop_deadline_ms != 0;
        subscriber_leave(self.subscriber, code != GRPC_STATUS_OK && !stopping);
    }
    ac_grpc_finish(call, code, self.error.message, (ac_pairs){0});
}

ac_grpc_method stream_method(subscription_list *subscriptions) {
    return (ac_grpc_method){.path = "/aftercommit.v1.Inbox/Subscribe",
                            .kind = AC_GRPC_STREAM,
                            .request = &aftercommit__v1__subscribe_request__descriptor,
                            .handle = handle_subscribe,
                            .context = subscriptions,
                            .max_calls = MAX_STREAMS};
}
