/* The start of a term. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "relay/leader.h"

enum { WATCH_STEPS = 10 };

/* `error` holds the reason. */
static ac_status stop(leader *self, stop_kind kind, ac_error *error) {
    ac_error reason = *error;
    AC_TRY(store_stop(self->database, kind, reason.message, error));
    *error = reason;
    self->stopped = true;
    return AC_FATAL;
}

/* A live leader writes a cursor at least once a second, whatever its lease. */
static ac_status watch(leader *self, const cursor *first, bool *advancing, ac_error *error) {
    int64_t watch_ms = AC_MAX(2 * self->owner->settings->lease_ms, 3000);
    *advancing = false;
    for (int step = 0; step < WATCH_STEPS && !*advancing; step++) {
        int64_t until_ms = ac_now_ms() + watch_ms / WATCH_STEPS;
        while (ac_left_ms(until_ms))
            if (!ac_bell_wait(&self->owner->committed, ac_left_ms(until_ms)))
                return ac_fail(error, AC_RETRY, "stopped while watching an unknown leader");
        cursor now;
        bool found;
        AC_TRY(sink_read_cursor(self->kafka, CURSOR_GLANCE, &now, &found, error));
        *advancing = found && (now.beat != first->beat || strcmp(now.term_id, first->term_id) != 0);
    }
    return AC_OK;
}

/* Everything that must be ruled out before fencing, which cannot be undone. */
static ac_status check_right_to_publish(leader *self, const outbox_state *state, ac_error *error) {
    kafka_names names = sink_names(self->kafka);
    const char *topic = names.cursor_topic;
    if (*state->cluster_id && strcmp(state->cluster_id, names.cluster_id) != 0) {
        ac_fail(error, AC_FATAL,
                "this is Kafka cluster %s, and the outbox was published to cluster %s; if Kafka was "
                "replaced on purpose, run `aftercommit resume`",
                names.cluster_id, state->cluster_id);
        return stop(self, STOP_CLUSTER, error);
    }
    bool same_topic = strcmp(topic, state->original_topic) == 0;
    if (same_topic || strcmp(names.transactional_id, state->original_transactional_id) == 0) {
        ac_fail(error, AC_FATAL,
                "this database is a clone, and %s is still its original's; change that setting",
                same_topic ? "relay.cursor_topic" : "relay.transactional_id");
        return stop(self, STOP_CURSOR, error);
    }
    cursor mark;
    bool found;
    AC_TRY(sink_read_cursor(self->kafka, CURSOR_GLANCE, &mark, &found, error));
    if (!found && *state->cursor_topic) {
        ac_fail(error, AC_FATAL,
                "the cursor is gone from topic \"%s\", so the last events may be published twice; to "
                "go on, run `aftercommit resume`",
                topic);
        return stop(self, STOP_CURSOR, error);
    }
    cursor_trace trace = {.term = true};
    bool advancing = false;
    if (found)
        AC_TRY(store_trace_cursor(self->database, &mark, &trace, error));
    if (!trace.term)
        AC_TRY(watch(self, &mark, &advancing, error));
    if (advancing) {
        ac_fail(error, AC_FATAL,
                "another database is publishing with cursor topic \"%s\", so this one is a clone of "
                "it; to publish from here too, as an outbox of its own, run `aftercommit resume`",
                topic);
        return stop(self, STOP_CLONE, error);
    }
    if (found && strcmp(mark.outbox, state->id) != 0 && !state->resumed) {
        ac_fail(error, AC_FATAL,
                "topic \"%s\" holds the cursor of another outbox; set relay.cursor_topic, or to take it "
                "over, run `aftercommit resume`",
                topic);
        return stop(self, STOP_CURSOR, error);
    }
    return AC_OK;
}

static ac_status report_rewind(leader *self, const position *lost, const position *done, ac_error *error) {
    char message[400];
    (void)snprintf(message, sizeof message,
                   "the database was rewound: Kafka has batch %" PRId64
                   ", and the database has lost some or all of it. Publishing goes on after "
                   "batch %" PRId64
                   ". Published events may lack their rows, and some may be repeated under the same ids",
                   lost->last.batch, done->last.batch);
    AC_TRY(store_report(self->database, "rewind", "", message, error));
    return store_skip_batches(self->database, lost->last.batch, error);
}

/* Kafka may have lost its log's tail, or left the transaction open on some partitions. There the next commit
 * would show the events twice, so they are first sent in a transaction that is aborted. */
static ac_status take_back(leader *self, const position *kept, const outbox_state *state, ac_error *error) {
    char message[400];
    bool retained = kept->last.batch >= state->oldest_batch;
    (void)snprintf(
        message, sizeof message,
        "Kafka had confirmed batch %" PRId64 ", and now ends at batch %" PRId64 ". %s",
        state->done.last.batch, kept->last.batch,
        retained ? "The events in between are published again, and some may be repeated under the same ids"
                 : "That is past retention, so the events in between are not published again");
    if (retained) {
        self->mark.at = *kept;
        self->rehearsal = !self->care->rehearsed;
    }
    return store_report(self->database, "kafka_rewind", "", message, error);
}

/* `*familiar` says whether the cursor in Kafka was written in this database's history. */
static ac_status find_position(leader *self, const outbox_state *state, bool *familiar, ac_error *error) {
    cursor mark;
    bool found;
    cursor_trace trace;
    self->mark.at = state->done;
    AC_TRY(sink_read_cursor(self->kafka, CURSOR_SETTLED, &mark, &found, error));
    if (!found || strcmp(mark.outbox, state->id) != 0)
        return AC_OK;
    AC_TRY(store_trace_cursor(self->database, &mark, &trace, error));
    *familiar = trace.term && trace.batch;
    if (mark.exact && trace.term && position_is_after(&state->done, &mark.at) &&
        (trace.batch || mark.at.last.batch < state->oldest_batch))
        return take_back(self, &mark.at, state, error);
    /* Under at-least-once the cursor trails the database, and its batch may even have been cleaned up. */
    if (trace.batch && position_is_after(&mark.at, &state->done))
        self->mark.at = mark.at;
    if (!trace.batch && mark.at.last.batch >= state->oldest_batch)
        return report_rewind(self, &mark.at, &state->done, error);
    return AC_OK;
}

ac_status leader_recover(leader *self, const outbox_state *seen, const term *granted, ac_error *error) {
    outbox_state state;
    AC_TRY(store_read_state(self->database, &state, error));
    if (strcmp(state.id, seen->id) != 0 || state.stop == STOP_CLONE)
        return ac_fail(error, AC_RETRY, "the outbox changed while this sidecar took the lease");
    AC_TRY(check_right_to_publish(self, &state, error));
    AC_TRY(store_check_lease(self->database, error));
    AC_TRY(sink_fence(self->kafka, error));
    /* Had the lease moved by now, its holder might be the one just fenced, and would fence back mid-read. */
    AC_TRY(store_check_lease(self->database, error));
    bool familiar = false;
    AC_TRY(find_position(self, &state, &familiar, error));
    memcpy(self->mark.outbox, state.id, sizeof state.id);
    memcpy(self->mark.term_id, granted->id, sizeof granted->id);
    self->mark.exact = self->owner->settings->delivery == DELIVERY_EXACTLY_ONCE;
    self->rehearsal &= self->mark.exact;
    kafka_names names = sink_names(self->kafka);
    if (familiar && !state.stop && strcmp(state.cursor_topic, names.cursor_topic) == 0)
        return AC_OK;
    /* So that the next term need not ask again whose cursor it is. */
    AC_TRY(sink_commit(self->kafka, &self->mark, error));
    return store_bind(self->database, &names, error);
}
