#include "relay/rest.h"

#include "base/memory.h"

enum {
    TURNED_AWAY_MS = 20,
    /* One refusal in 1,000 keeps the rest level. Each delays several batches' worth of events, and that is
     * still below the 99th percentile. */
    STEP_UP_US = 1000,
    STEP_DOWN_US = 1,
    MAX_SETTLE_US = 8000,
    MIN_US = 2000,
    FREE_EVENTS = 10,
    PER_EVENT_US = 200,
    MAX_GATHER_US = 20000,
};

int64_t rest_after_ms(rest *self, bool transactional, size_t events, int64_t took_ms) {
    self->settle_us += took_ms >= TURNED_AWAY_MS ? STEP_UP_US : -STEP_DOWN_US;
    self->settle_us = AC_MAX(MIN_US, AC_MIN(self->settle_us, MAX_SETTLE_US));
    int64_t gather_us = AC_MIN(((int64_t)events - FREE_EVENTS) * PER_EVENT_US, MAX_GATHER_US);
    return AC_MAX(transactional ? self->settle_us : MIN_US, gather_us) / 1000;
}
