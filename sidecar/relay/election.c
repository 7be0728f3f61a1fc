#include "relay/election.h"

#include "base/clock.h"
#include "base/random.h"
#include "relay/leader.h"

enum {
    FOLLOW_POLL_MS = 100,
    /* At least half of this passes after a second failure: time for a follower to take over. */
    GIVE_WAY_MS = 600,
    MAX_BACKOFF_MS = 5000,
};

typedef struct {
    leader lead;
    caution care;
    bool drained; /* The last term ended with the sidecar. */
    int failures; /* Terms in a row that got nothing done. */
    /* The lease as last seen, and since when it has stood still. */
    int64_t seen_term;
    int64_t seen_beat;
    int64_t seen_ms;
} candidate;

static bool lease_is_open(candidate *self, const outbox_state *state) {
    if (state->term != self->seen_term || state->beat != self->seen_beat || !self->seen_ms) {
        self->seen_term = state->term;
        self->seen_beat = state->beat;
        self->seen_ms = ac_now_ms();
    }
    return state->lease_is_free || ac_now_ms() - self->seen_ms >= state->lease_ms;
}

/* Kafka comes first, so that a sidecar which cannot reach it never keeps the lease from one that can. */
static ac_status serve_term(candidate *self, const outbox_state *state, ac_error *error) {
    leader *lead = &self->lead;
    term granted;
    AC_TRY(sink_open(lead->owner, state->id, &self->care, &lead->kafka, error));
    AC_TRY(store_take_lease(lead->database, state, &granted, error));
    if (!granted.no)
        return AC_OK;
    presence_set_term(lead->heartbeat, granted.no);
    /* A trouble stays on show until something has been published. */
    if (!self->failures)
        presence_enter(lead->heartbeat, RELAY_RECOVERING, NULL);
    AC_TRY(leader_recover(lead, state, &granted, error));
    if (!self->failures)
        presence_enter(lead->heartbeat, RELAY_LEADING, NULL);
    return leader_publish(lead, error);
}

/* Returns how long to pause. */
static int64_t after_failure(candidate *self, const ac_error *error) {
    leader *lead = &self->lead;
    self->failures = lead->progressed ? 0 : self->failures + 1;
    presence_enter(lead->heartbeat, lead->stopped ? RELAY_STOPPED : RELAY_FAILING, error);
    if (!self->failures)
        return 0;
    store_end_lease(lead->database);
    return ac_backoff_ms(self->failures, GIVE_WAY_MS, MAX_BACKOFF_MS);
}

static int64_t lead_once(candidate *self, const outbox_state *state) {
    leader *lead = &self->lead;
    ac_error error;
    ac_status status = serve_term(self, state, &error);
    /* The successor does not have to wait for the producer to close. */
    self->drained = status == AC_OK && ac_bell_is_closed(&lead->owner->committed);
    if (self->drained)
        store_end_lease(lead->database);
    sink_close(lead->kafka);
    presence_set_term(lead->heartbeat, 0);
    if (status != AC_OK)
        return after_failure(self, &error);
    self->failures = 0;
    return 0;
}

static int64_t take_turn(candidate *self, bool stopping) {
    leader *lead = &self->lead;
    *lead = (leader){.owner = lead->owner,
                     .database = lead->database,
                     .heartbeat = lead->heartbeat,
                     .followers = lead->followers,
                     .care = &self->care};
    outbox_state state;
    ac_error error;
    if (store_read_state(lead->database, &state, &error) != AC_OK) {
        self->seen_ms = 0;
        return AC_MIN(after_failure(self, &error), 1000);
    }
    /* Other stops end by themselves once their cause has gone. A clone's original may only be resting. */
    if (state.stop == STOP_CLONE) {
        ac_fail(&error, AC_FATAL, "%s", state.stop_reason);
        presence_enter(lead->heartbeat, RELAY_STOPPED, &error);
        return GIVE_WAY_MS;
    }
    if (!lease_is_open(self, &state)) {
        self->failures = 0;
        presence_enter(lead->heartbeat, RELAY_FOLLOWING, NULL);
        return FOLLOW_POLL_MS;
    }
    bool work = true;
    if (stopping && store_has_work(lead->database, &state.done, &work, &error) != AC_OK)
        return 0;
    return work ? lead_once(self, &state) : 0;
}

void election_run(sidecar *owner, presence *heartbeat) {
    candidate self = {.lead = {.owner = owner,
                               .database = store_new(owner, presence_id(heartbeat)),
                               .heartbeat = heartbeat,
                               .followers = replicas_new(owner)}};
    for (bool open = true; open;) {
        int64_t until_ms = take_turn(&self, false);
        until_ms += ac_now_ms();
        while ((open = ac_bell_wait(&owner->committed, ac_left_ms(until_ms))) && ac_left_ms(until_ms))
            continue;
    }
    /* A Job may be over before its sidecar has led; nobody else would publish its events. */
    if (!self.drained && !self.failures)
        take_turn(&self, true);
    store_end_lease(self.lead.database);
    replicas_free(self.lead.followers);
    store_free(self.lead.database);
}
