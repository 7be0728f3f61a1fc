/* sink.h on the model's broker. An event's number in the script travels as its time. */
#include "unit.h"
#include "world.h"

enum { SMALL_LIMIT = 1000, DEFAULT_BATCH_BYTES = 500000 };

struct sink_topic {
    topic_facts facts;
};

struct sink {
    caution care;
    int epoch;
    int64_t written_beat;
    sink_topic topics[TOPICS];
    outbox_event sent[MAX_ROWS];
    int sent_count;
    int flushed;
    fault faults[MAX_ROWS];
    evidence seen;
};

static bool transactional(void) {
    return world.settings.delivery == DELIVERY_EXACTLY_ONCE;
}

ac_status sink_open(sidecar *, const char *, caution *care, sink **opened, ac_error *error) {
    *opened = NULL;
    step_begins();
    AC_TRY(step_ends(error));
    sink *self = *opened = ac_realloc(NULL, 1, sizeof *self);
    self->care = *care;
    self->written_beat = -1;
    self->epoch = self->sent_count = self->flushed = 0;
    self->seen = (evidence){.faults = self->faults, .kafka_works = true};
    memset(self->topics, 0, sizeof self->topics);
    return AC_OK;
}

void sink_close(sink *self) {
    free(self);
}

kafka_names sink_names(const sink *) {
    return (kafka_names){"k", "k", "k"};
}

bool sink_doubt(sink_topic *) {
    return false;
}

bool sink_is_stale(sink *) {
    return false;
}

int64_t sink_batch_bytes(const sink *self) {
    return self->care.batch_bytes ? self->care.batch_bytes : DEFAULT_BATCH_BYTES;
}

const evidence *sink_evidence(const sink *self) {
    return &self->seen;
}

ac_status sink_read_cursor(sink *, cursor_reading, cursor *mark, bool *found, ac_error *error) {
    step_begins();
    *mark = world.kafka.mark;
    *found = world.kafka.has_cursor;
    return step_ends(error);
}

ac_status sink_fence(sink *self, ac_error *error) {
    if (step_begins() && transactional())
        self->epoch = ++world.kafka.epoch;
    return step_ends(error);
}

ac_status sink_admit(sink *self, const char *topic, topic_facts *facts, ac_error *error) {
    int number = *topic - '0';
    sink_topic *known = &self->topics[number];
    if (!known->facts.handle) {
        step_begins();
        AC_TRY(step_ends(error));
        if (number == 2 && !world.healed && world.trouble == MISSING)
            return ac_fail(error, AC_REJECT, "missing");
        known->facts = (topic_facts){.handle = known, .fresh = true, .unused = true};
        known->facts.limits.max_bytes =
            number == 1 && !world.healed && world.limits_readable ? SMALL_LIMIT : 0;
    }
    *facts = known->facts;
    known->facts.fresh = false;
    return AC_OK;
}

ac_status sink_send(sink *self, sink_topic *topic, const outbox_event *event, const record_origin *,
                    ac_error *) {
    assert_true(self->sent_count < MAX_ROWS);
    topic->facts.unused = false;
    self->sent[self->sent_count++] = *event;
    return AC_OK;
}

static void append(const outbox_event *event) {
    assert_true(world.kafka.log_count < MAX_ROWS);
    world.kafka.log[world.kafka.log_count++] = (int)event->time_us;
}

static bool is_huge(const outbox_event *event) {
    return !world.healed && *event->topic == '1' && event->payload.size > SMALL_LIMIT;
}

/* Like Kafka, it refuses a whole batch for one record, and a whole transaction for one forbidden topic. */
static bool deliver(sink *self) {
    const outbox_event *first = self->sent + self->flushed;
    const outbox_event *end = self->sent + self->sent_count;
    bool batch_refused = false;
    for (const outbox_event *event = first; event < end; event++)
        batch_refused |= is_huge(event) && !self->care.one_by_one;
    for (const outbox_event *event = first; event < end; event++) {
        bool troubled = !world.healed && *event->topic == '2';
        batch_refused |= is_huge(event);
        if (troubled && world.trouble == FORBIDDEN)
            self->seen.forbidden = true;
        else if (troubled)
            self->faults[self->seen.count++] = (fault){FAULT_STALL, event->ref, event->topic, "timed out"};
        else if (self->care.one_by_one ? is_huge(event) : batch_refused && *event->topic == '1')
            self->faults[self->seen.count++] = (fault){FAULT_SIZE, event->ref, event->topic, "too large"};
        else if (!transactional() && !(batch_refused && *event->topic == '1'))
            append(event);
    }
    self->flushed = self->sent_count;
    return !self->seen.count && !self->seen.forbidden;
}

ac_status sink_flush(sink *self, ac_error *error) {
    bool delivered = step_begins() && self->epoch == world.kafka.epoch && deliver(self);
    AC_TRY(step_ends(error));
    return delivered ? AC_OK : ac_fail(error, AC_RETRY, "refused");
}

ac_status sink_commit(sink *self, const cursor *mark, ac_error *error) {
    AC_TRY(sink_flush(self, error));
    bool committed = step_begins() && self->epoch == world.kafka.epoch;
    for (int i = 0; committed && transactional() && i < self->sent_count; i++)
        append(&self->sent[i]);
    if (committed && (transactional() || mark->beat != self->written_beat)) {
        self->written_beat = mark->beat;
        world.kafka.mark = *mark;
        world.kafka.has_cursor = true;
    }
    self->sent_count = self->flushed = 0;
    AC_TRY(step_ends(error));
    return committed ? AC_OK : ac_fail(error, AC_RETRY, "fenced");
}
