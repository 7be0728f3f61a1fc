#include "inbox/hub.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/clock.h"
#include "inbox/delivery.h"
#include "inbox/effects.h"

enum { POLL_MS = 100, MAX_EXTENSION_MS = 3600000 };

typedef enum { WAITING, ANSWERED, OVERDUE, RETURNED, LOST } attempt_state;

/* Lives on the stack of the worker that waits for it. */
typedef struct attempt {
    uint64_t id;
    int64_t deadline_ms;
    attempt_state state;
    Aftercommit__V1__SubscribeRequest *answer;
    pthread_cond_t changed;
    struct attempt *prev, *next;
} attempt;

struct subscriber {
    hub *hub;
    ac_grpc_call *call;
    int window;
    int unanswered;
    int workers; /* Those that may still touch this struct or the call. */
    bool silent; /* It overran a deadline and has said nothing since. */
    attempt *attempts;
    subscriber *prev, *next;
};

struct hub {
    sidecar *host;
    const subscription_settings *settings;
    ac_consumer *consumer;
    pthread_mutex_t mutex; /* Guards what follows, with all subscribers and attempts. */
    pthread_cond_t released;
    subscriber *subscribers;
    uint64_t last_id;
};

hub *hub_new(sidecar *host, const subscription_settings *settings) {
    hub *self = ac_alloc(1, sizeof *self);
    /* Ids start from the clock, so that an answer meant for the last run cannot match a new delivery. */
    *self = (hub){.host = host,
                  .settings = settings,
                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                  .released = PTHREAD_COND_INITIALIZER,
                  .last_id = (uint64_t)ac_wall_us()};
    return self;
}

void hub_free(hub *self) {
    free(self);
}

/* A client that may be hung gets one event at a time, so that it cannot use up the attempts of many. */
static int window_of(const subscriber *client) {
    return client->silent ? AC_MIN(client->window, 1) : client->window;
}

static void publish_capacity(hub *self) {
    int capacity = 0;
    const subscriber *client;
    /* What a draining or silent client holds beyond its window must not take the others' room. */
    DL_FOREACH (self->subscribers, client)
        capacity += AC_MAX(window_of(client), client->unanswered);
    ac_consumer_set_capacity(self->consumer, AC_MIN(capacity, (int)self->settings->workers));
}

void hub_attach(hub *self, ac_consumer *consumer) {
    pthread_mutex_lock(&self->mutex);
    self->consumer = consumer;
    publish_capacity(self);
    pthread_mutex_unlock(&self->mutex);
}

static void set_silent(subscriber *client, bool silent) {
    if (client->silent == silent)
        return;
    client->silent = silent;
    publish_capacity(client->hub);
}

static void settle(subscriber *client, attempt *open, attempt_state state) {
    open->state = state;
    DL_DELETE(client->attempts, open);
    if (--client->unanswered >= window_of(client))
        publish_capacity(client->hub);
    pthread_cond_signal(&open->changed);
}

static bool is_better(const subscriber *a, const subscriber *b) {
    return a->silent != b->silent ? b->silent : a->unanswered < b->unanswered;
}

/* Gives the attempt to the least busy subscriber that has room; equals take turns. */
static subscriber *assign(hub *self, attempt *open) {
    subscriber *best = NULL;
    subscriber *client;
    pthread_mutex_lock(&self->mutex);
    DL_FOREACH (self->subscribers, client) {
        if (client->unanswered < window_of(client) && (!best || is_better(client, best)))
            best = client;
    }
    if (best) {
        open->id = ++self->last_id;
        DL_APPEND(best->attempts, open);
        best->unanswered++;
        best->workers++;
        DL_DELETE(self->subscribers, best);
        DL_APPEND(self->subscribers, best);
    }
    pthread_mutex_unlock(&self->mutex);
    return best;
}

/* Waits at most one poll for the state to change, and says whether the attempt is still open. */
static bool watch(subscriber *client, attempt *open, const ac_event *event, int64_t poll_ms) {
    bool cancelled = ac_event_is_cancelled(event);
    pthread_mutex_lock(&client->hub->mutex);
    if (open->state == WAITING && cancelled)
        settle(client, open, RETURNED);
    if (open->state == WAITING)
        ac_cond_wait(&open->changed, &client->hub->mutex, AC_MIN(open->deadline_ms, ac_now_ms() + poll_ms));
    if (open->state == WAITING && ac_now_ms() >= open->deadline_ms) {
        settle(client, open, OVERDUE);
        set_silent(client, true);
    }
    bool is_open = open->state == WAITING;
    pthread_mutex_unlock(&client->hub->mutex);
    return is_open;
}

static bool send_event(subscriber *client, attempt *open, const ac_event *event) {
    const subscription_settings *settings = client->hub->settings;
    Aftercommit__V1__SubscribeResponse message;
    delivery_fill(&message, settings->name, event);
    message.delivery_id = open->id;
    message.timeout_ms = (uint32_t)settings->timeout_ms;
    ac_grpc_io outcome;
    do
        outcome = ac_grpc_write(client->call, &message.base, ac_now_ms() + POLL_MS);
    while (outcome == AC_GRPC_TIMEOUT && watch(client, open, event, 0));
    delivery_clear(&message);
    return outcome == AC_GRPC_DONE;
}

static void release(subscriber *client) {
    hub *self = client->hub;
    pthread_mutex_lock(&self->mutex);
    if (--client->workers == 0)
        pthread_cond_broadcast(&self->released);
    pthread_mutex_unlock(&self->mutex);
}

static const char *reason_or(const char *given, const char *fallback) {
    return *given ? given : fallback;
}

static ac_verdict read_answer(hub *self, const ac_event *event, Aftercommit__V1__SubscribeRequest *answer,
                              ac_hosted_work *pending) {
    if (answer->step_case == AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__STEP_RETRY)
        return ac_try_again(event, answer->retry->after_ms,
                            reason_or(answer->retry->reason, "the subscriber asked for a retry"));
    if (answer->step_case == AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__STEP_REJECT)
        return ac_give_up(event, reason_or(answer->reject->reason, "the subscriber rejected it"));
    Aftercommit__V1__SubscribeRequest__Ack *ack = answer->ack;
    answer->ack = NULL;
    return effects_accept(self->host, event, ack, pending);
}

ac_verdict hub_handle(hub *self, const ac_event *event, ac_hosted_work *pending) {
    attempt open = {.deadline_ms = ac_now_ms() + self->settings->timeout_ms,
                    .changed = PTHREAD_COND_INITIALIZER};
    subscriber *client = assign(self, &open);
    if (!client)
        return AC_CANCELLED;
    bool sent = send_event(client, &open, event);
    while (watch(client, &open, event, POLL_MS))
        continue;
    release(client);
    pthread_cond_destroy(&open.changed);

    ac_verdict verdict = AC_CANCELLED;
    if (sent && open.state == ANSWERED)
        verdict = read_answer(self, event, open.answer, pending);
    else if (sent && open.state == OVERDUE)
        verdict = ac_try_again(event, 0, "the subscriber did not answer before the deadline");
    else if (sent && open.state == LOST)
        verdict = ac_interrupted(event, "the subscriber's stream broke before it answered");
    ac_message_free(open.answer);
    return verdict;
}

subscriber *hub_join(hub *self, ac_grpc_call *call, uint32_t window) {
    subscriber *client = ac_alloc(1, sizeof *client);
    *client = (subscriber){.hub = self, .call = call, .window = (int)AC_MIN(window, self->settings->workers)};
    pthread_mutex_lock(&self->mutex);
    DL_APPEND(self->subscribers, client);
    publish_capacity(self);
    pthread_mutex_unlock(&self->mutex);
    return client;
}

void subscriber_answer(subscriber *self, uint64_t id, Aftercommit__V1__SubscribeRequest *request) {
    pthread_mutex_lock(&self->hub->mutex);
    set_silent(self, false);
    attempt *open;
    DL_SEARCH_SCALAR(self->attempts, open, id, id);
    if (open && request->step_case == AFTERCOMMIT__V1__SUBSCRIBE_REQUEST__STEP_EXTEND) {
        int64_t asked_ms = AC_MIN(request->extend->timeout_ms, MAX_EXTENSION_MS);
        open->deadline_ms = ac_now_ms() + (asked_ms ? asked_ms : self->hub->settings->timeout_ms);
    } else if (open) {
        open->answer = request;
        request = NULL;
        settle(self, open, ANSWERED);
    }
    pthread_mutex_unlock(&self->hub->mutex);
    ac_message_free(request);
}

bool subscriber_drain(subscriber *self) {
    pthread_mutex_lock(&self->hub->mutex);
    self->window = 0;
    publish_capacity(self->hub);
    bool drained = self->unanswered == 0;
    pthread_mutex_unlock(&self->hub->mutex);
    return drained;
}

void subscriber_leave(subscriber *self, bool vanished) {
    hub *owner = self->hub;
    pthread_mutex_lock(&owner->mutex);
    DL_DELETE(owner->subscribers, self);
    publish_capacity(owner);
    while (self->attempts)
        settle(self, self->attempts, vanished ? LOST : RETURNED);
    while (self->workers)
        pthread_cond_wait(&owner->released, &owner->mutex);
    pthread_mutex_unlock(&owner->mutex);
    free(self);
}
