/* Time, the heartbeat and the replicas. */
#include "unit.h"
#include "world.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names for stand-ins.
int64_t __wrap_ac_now_ms(void) {
    return world.now_ms;
}

int __wrap_ac_left_ms(int64_t deadline_ms) {
    return (int)AC_MAX(deadline_ms - world.now_ms, 0);
}

int64_t __wrap_ac_backoff_ms(int failures, int64_t first_ms, int64_t cap_ms) {
    return AC_MIN(first_ms * failures, cap_ms);
}

bool __wrap_ac_bell_wait(ac_bell *bell, int64_t timeout_ms) {
    process *self = world.running;
    if (!ac_bell_is_closed(bell))
        world.now_ms += AC_MAX(timeout_ms, 300);
    if (world.now_ms >= self->stop_ms && !ac_bell_is_closed(bell)) {
        self->shared.stop_deadline_ms = world.now_ms + 10000;
        ac_bell_close(bell);
    }
    return !ac_bell_is_closed(bell);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

const char *presence_id(const presence *self) {
    return (const char *)self;
}

void presence_enter(presence *, relay_state state, const ac_error *why) {
    if (state == RELAY_STOPPED)
        fail_msg("the relay stopped for a person: %s", why->message);
}

void presence_set_term(presence *self, int64_t term_no) {
    process *owner = (process *)self;
    owner->term = term_no;
    owner->beat = 0;
    owner->beat_ms = world.now_ms;
}

void presence_set_floor(presence *, int64_t) {
}

/* A sidecar that wakes from a freeze may get a step or two done before its heartbeat tells it. */
int64_t presence_beat(presence *self) {
    process *owner = (process *)self;
    term_row *row = &world.db.terms[owner->term];
    if (world.now_ms - owner->beat_ms >= 1000 && !owner->dead && unit_random(&world.seed, 2)) {
        owner->beat = row->ended ? -1 : ++row->beat;
        owner->beat_ms = world.now_ms;
    }
    return owner->beat;
}

replicas *replicas_new(const sidecar *) {
    return NULL;
}

void replicas_free(replicas *) {
}

ac_status replicas_await(replicas *, const char *, ac_error *) {
    return AC_OK;
}
