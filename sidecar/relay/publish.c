/* The leader's loop: read pages, hold back what Kafka would refuse, send the rest, and commit. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "relay/leader.h"
#include "relay/rest.h"
#include "trace/trace.h"

enum {
    MIN_PAGE_ROWS = 16,
    CAUTIOUS_PAGE_ROWS = 250,
    PAGE_TARGET_BYTES = 3 << 19,
    /* Under a backlog, a Kafka transaction takes pages for this long. */
    TRANSACTION_MS = 500,
    /* The sink remembers each record until the commit. */
    TRANSACTION_EVENTS = 120000,
    /* After this long without events, a cheaper question comes before each read. */
    IDLE_AFTER_MS = 10,
    /* What a stop keeps of its time for handing over the lease. */
    HANDOVER_MS = 500,
};

typedef struct {
    leader *lead;
    position sent; /* Runs ahead of lead->mark while a transaction is open. */
    page current;
    char token[TOKEN_SIZE];
    record_origin origin;
    int page_rows;
    bool requested; /* The next page is on its way. */
    bool marked;    /* The database knows of the last commit. */
    bool replace_producer;
    const outbox_event *probed;
    rest pause;
    trace_sends spans;
    hold *holds;
    size_t hold_count;
} publisher;

static void request_page(publisher *self, const position *after) {
    int rows = self->lead->care->one_by_one ? AC_MIN(self->page_rows, CAUTIOUS_PAGE_ROWS) : self->page_rows;
    store_request_page(self->lead->database, after, &self->lead->mark.at, rows);
    self->requested = self->marked = true;
}

static ac_status receive_page(publisher *self, ac_error *error) {
    page *read = &self->current;
    page_clear(read);
    self->requested = false;
    AC_TRY(store_receive_page(self->lead->database, read, error));
    if (read->count) {
        size_t fitting = PAGE_TARGET_BYTES / (read->bytes / read->count + 1);
        self->page_rows = (int)AC_MAX(AC_MIN(fitting, MAX_PAGE_ROWS), MIN_PAGE_ROWS);
    }
    token_format(self->lead->mark.outbox, read->end.last.batch, read->end.batch_id, self->token);
    self->origin.token = ac_text_bytes(self->token);
    return AC_OK;
}

static void drop_request(publisher *self) {
    page ahead = {0};
    ac_error ignored;
    if (self->requested && store_receive_page(self->lead->database, &ahead, &ignored) == AC_OK)
        page_clear(&ahead);
    self->requested = false;
}

static ac_status report_partitions(publisher *self, const char *topic, int partitions, ac_error *error) {
    int before;
    presence_beat(self->lead->heartbeat); /* Creating hundreds of topics is slow, but no hang. */
    AC_TRY(store_note_topic(self->lead->database, topic, partitions, &before, error));
    if (!before)
        return AC_OK;
    char message[512];
    (void)snprintf(
        message, sizeof message,
        "topic \"%s\" went from %d to %d partitions: keys have moved, so a consumer may see a key's newer "
        "events before its older ones",
        topic, before, partitions);
    return store_report(self->lead->database, "partitions", topic, message, error);
}

static bool is_topic_held(const publisher *self, const char **held_topics, const char *topic) {
    for (size_t i = 0; i < self->hold_count; i++)
        if (held_topics[i] && strcmp(held_topics[i], topic) == 0)
            return true;
    return false;
}

static ac_status check_event(publisher *self, const outbox_event *event, const char **held_topics,
                             ac_error *error) {
    sink *kafka = self->lead->kafka;
    hold *next = &self->holds[self->hold_count];
    topic_facts facts;
    ac_status status = sink_admit(kafka, event->topic, &facts, error);
    if (status == AC_REJECT) {
        *next = hold_of(event->ref, true, "%s%s%s", error->message, *error->hint ? "; " : "", error->hint);
        held_topics[self->hold_count++] = event->topic;
        return AC_OK;
    }
    AC_TRY(status);
    if (facts.fresh)
        AC_TRY(report_partitions(self, event->topic, facts.partitions, error));
    /* librdkafka has one batch size for all topics, and never splits a batch. */
    if (facts.limits.max_bytes && facts.limits.max_bytes < sink_batch_bytes(kafka)) {
        self->lead->care->batch_bytes = facts.limits.max_bytes;
        self->replace_producer = true;
    }
    if (!blame_foresee(event, record_size(event, &self->origin), facts.limits.max_bytes,
                       facts.limits.compacted, next))
        return AC_OK;
    /* Someone may have just raised the limit for this very event. */
    if (!facts.fresh && sink_doubt(facts.handle))
        return check_event(self, event, held_topics, error);
    held_topics[self->hold_count++] = NULL;
    return AC_OK;
}

static ac_status store_holds(publisher *self, ac_error *error) {
    if (!self->hold_count)
        return AC_OK;
    ac_log(AC_LOG_WARNING, "parking %s: %s%s",
           self->holds->whole_topic ? "a topic's events" : "an event and its key", self->holds->reason,
           self->hold_count > 1 ? " (and more)" : "");
    self->lead->progressed = true;
    return store_hold(self->lead->database, self->holds, self->hold_count, error);
}

/* Leaves a page that Kafka is expected to take: what it would not is held, and then parked by reading again.
 */
static ac_status vet_page(publisher *self, ac_error *error) {
    for (;;) {
        const char *held_topics[MAX_HOLDS];
        self->hold_count = 0;
        for (size_t i = 0; i < self->current.count && self->hold_count < MAX_HOLDS; i++) {
            const outbox_event *event = &self->current.events[i];
            if (event->topic && !is_topic_held(self, held_topics, event->topic))
                AC_TRY(check_event(self, event, held_topics, error));
        }
        if (!self->hold_count)
            return AC_OK;
        AC_TRY(store_holds(self, error));
        request_page(self, &self->sent);
        AC_TRY(receive_page(self, error));
    }
}

static ac_status send_event(publisher *self, const outbox_event *event, ac_error *error) {
    sink *kafka = self->lead->kafka;
    topic_facts facts;
    AC_TRY(sink_admit(kafka, event->topic, &facts, error));
    if (!facts.unused || !self->lead->care->probe_topics)
        return sink_send(kafka, facts.handle, event, &self->origin, error);
    AC_TRY(sink_flush(kafka, error));
    self->probed = event;
    AC_TRY(sink_send(kafka, facts.handle, event, &self->origin, error));
    AC_TRY(sink_flush(kafka, error));
    self->probed = NULL;
    return AC_OK;
}

static ac_status send_page(publisher *self, ac_error *error) {
    self->current.end.total = self->sent.total;
    self->sent = self->current.end;
    for (const outbox_event *event = self->current.events; event < self->current.events + self->current.count;
         event++) {
        if (!event->topic)
            continue;
        trace_send_begin(&self->spans, event);
        AC_TRY(send_event(self, event, error));
        self->sent.total++;
    }
    return AC_OK;
}

/* `error` is Kafka's failure. Whatever is learnt from it, the term is over. */
static ac_status assign_blame(publisher *self, ac_error *error) {
    leader *lead = self->lead;
    lead->progressed |= blame_assign(sink_evidence(lead->kafka), self->probed, &self->sent, lead->care,
                                     self->holds, &self->hold_count);
    ac_error cause = *error;
    drop_request(self);
    AC_TRY(store_holds(self, error));
    *error = cause;
    return AC_RETRY;
}

/* Ends the term with the transaction open. */
static ac_status end_rehearsal(publisher *self, ac_error *error) {
    if (sink_flush(self->lead->kafka, error) != AC_OK)
        return assign_blame(self, error);
    self->replace_producer = self->lead->care->rehearsed = true;
    return AC_OK;
}

static ac_status commit(publisher *self, ac_error *error) {
    leader *lead = self->lead;
    if (lead->rehearsal)
        return end_rehearsal(self, error);
    cursor next = lead->mark;
    next.at = self->sent;
    next.beat = AC_MAX(presence_beat(lead->heartbeat), next.beat);
    if (sink_commit(lead->kafka, &next, error) != AC_OK)
        return assign_blame(self, error);
    trace_sends_end(&self->spans, true);
    self->marked &= !position_is_after(&next.at, &lead->mark.at);
    lead->care->rehearsed &= !position_is_after(&next.at, &lead->mark.at);
    lead->mark = next;
    lead->progressed = true;
    self->replace_producer |= blame_relax(lead->care, &next.at, sink_batch_bytes(lead->kafka));
    self->replace_producer |= sink_is_stale(lead->kafka);
    presence_enter(lead->heartbeat, RELAY_LEADING, NULL);
    return AC_OK;
}

/* Publishes the current page, and under a backlog the following ones, in one Kafka transaction. */
static ac_status publish_pages(publisher *self, ac_error *error) {
    leader *lead = self->lead;
    int64_t until_ms = ac_now_ms() + TRANSACTION_MS;
    while (self->current.found) {
        AC_TRY(vet_page(self, error));
        if (self->replace_producer)
            break;
        AC_TRY(replicas_await(lead->followers, self->token, error));
        bool more = self->current.more && !self->current.retry_due && !lead->care->one_by_one;
        if (more)
            request_page(self, &self->current.end); /* PostgreSQL works while this page is sent. */
        if (send_page(self, error) != AC_OK)
            return assign_blame(self, error);
        /* Only whole batches are marked done, so a transaction ends with one if it can. */
        bool go_on = more && self->sent.total - lead->mark.at.total < TRANSACTION_EVENTS &&
                     ac_now_ms() - until_ms < (self->sent.last.index ? TRANSACTION_MS : 0);
        if (!go_on)
            break;
        AC_TRY(receive_page(self, error));
    }
    return commit(self, error);
}

/* Fetches the next page, if there may be one. */
static ac_status look_for_work(publisher *self, bool idle, ac_error *error) {
    store *database = self->lead->database;
    int64_t floor;
    bool work = true;
    page_clear(&self->current);
    if (self->requested)
        AC_TRY(receive_page(self, error));
    AC_TRY(store_raise_floor(database, &floor, error));
    presence_set_floor(self->lead->heartbeat, floor);
    if (self->current.found)
        return AC_OK;
    if (idle && self->marked)
        AC_TRY(store_has_work(database, &self->sent, &work, error));
    if (!work)
        return AC_OK;
    request_page(self, &self->sent);
    return receive_page(self, error);
}

static void take_rest(publisher *self, int64_t took_ms) {
    sidecar *owner = self->lead->owner;
    bool transactional = owner->settings->delivery == DELIVERY_EXACTLY_ONCE;
    int64_t until_ms = ac_now_ms() + rest_after_ms(&self->pause, transactional, self->current.count, took_ms);
    while (ac_left_ms(until_ms) && ac_bell_wait(&owner->committed, ac_left_ms(until_ms)))
        continue;
}

static ac_status run(publisher *self, ac_error *error) {
    leader *lead = self->lead;
    sidecar *owner = lead->owner;
    int64_t busy_ms = ac_now_ms();
    for (bool last_round = false; !last_round && !self->replace_producer;) {
        int64_t beat = presence_beat(lead->heartbeat);
        if (beat < 0)
            return ac_fail(error, AC_RETRY,
                           "the lease has passed to another sidecar, or could not be renewed");
        bool stopping = ac_bell_is_closed(&owner->committed);
        int64_t quiet_ms = ac_now_ms() - busy_ms;
        AC_TRY(look_for_work(self, quiet_ms > IDLE_AFTER_MS, error));
        last_round = stopping && (!self->current.more || ac_left_ms(owner->stop_deadline_ms) < HANDOVER_MS);
        if (self->current.found) {
            int64_t began_ms = ac_now_ms();
            AC_TRY(publish_pages(self, error));
            if (!self->current.more)
                take_rest(self, ac_now_ms() - began_ms);
            busy_ms = ac_now_ms();
        } else if (beat != lead->mark.beat) {
            AC_TRY(commit(self, error)); /* So that a clone of this database can tell that it is one. */
        } else {
            ac_bell_wait(&owner->committed, AC_MIN(1 + quiet_ms / 4, owner->settings->idle_poll_ms));
        }
    }
    drop_request(self);
    store_request_page(lead->database, &self->sent, &lead->mark.at, 0);
    return receive_page(self, error);
}

ac_status leader_publish(leader *self, ac_error *error) {
    publisher state = {.lead = self,
                       .sent = self->mark.at,
                       .origin.source = ac_text_bytes(self->owner->settings->source),
                       .page_rows = MAX_PAGE_ROWS,
                       .pause = REST_INIT,
                       .holds = ac_realloc(NULL, MAX_HOLDS, sizeof(hold))};
    ac_status status = run(&state, error);
    drop_request(&state);
    trace_sends_end(&state.spans, false);
    page_clear(&state.current);
    free(state.holds);
    return status;
}
