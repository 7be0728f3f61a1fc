#include "consumer/policy.h"

#include "base/random.h"

enum {
    WORK_PER_OVERHEAD = 8, /* Calls are added until they take this many times what the transaction does. */
    CEILING_RISE_MS = 2000,
};

static const int64_t max_delay_ms = 30LL * 24 * 3600 * 1000;

/* A process takes every event in hand down with it, so only an attempt made alone shows which is to blame. */
static bool runs_alone(const ac_consumer_options *options, const ac_item *item) {
    return item->interruptions >= 2 ||
           (item->interruptions == 1 && item->attempts + 1 >= options->max_attempts);
}

void ac_policy_fail(const ac_consumer_options *options, ac_item *item, ac_verdict verdict) {
    const struct ac_attempt *attempt = &item->attempt;
    bool maybe_innocent = attempt->interrupted && !item->alone;
    item->attempts++;
    item->interruptions = attempt->interrupted ? item->interruptions + 1 : 0;
    item->failed = true;
    item->share = 1;
    bool spent = item->attempts >= options->max_attempts && !maybe_innocent;
    item->fate = verdict == AC_GIVE_UP || spent ? AC_FATE_DEAD : AC_FATE_WAITING;
    item->delay_ms = attempt->after_ms > 0
                         ? AC_MIN(attempt->after_ms, max_delay_ms)
                         : ac_backoff_ms(item->attempts, options->backoff_ms, options->max_backoff_ms);
    if (!attempt->reason)
        ac_item_set_reason(item, "the handler failed and gave no reason");
}

/* Leaves it waiting without using an attempt. */
static void postpone(ac_item *item, const char *reason) {
    ac_item_set_reason(item, reason);
    item->fate = AC_FATE_WAITING;
    item->delay_ms = -1;
}

void ac_policy_answer(const ac_consumer_options *options, ac_item *item, const ac_answer *answer) {
    ac_on_absent on_absent = options->check.on_absent;
    if (answer->presence == AC_PRESENT) {
        item->fate = answer->matches ? AC_FATE_OPEN : AC_FATE_SKIPPED_STATE;
    } else if (answer->presence == AC_NOT_YET) {
        postpone(item, "not yet: the database that was asked is behind the event");
    } else if (answer->presence == AC_ABSENT && on_absent == AC_ON_ABSENT_SKIP) {
        item->fate = AC_FATE_SKIPPED_ABSENT;
    } else if (on_absent != AC_ON_ABSENT_DELIVER) {
        ac_item_set_reason(
            item, answer->presence == AC_ABSENT
                      ? "absent: the row was deleted, or is still to come"
                      : "unknown: there is no such row, and no token to say whether there should be");
        ac_policy_fail(options, item, AC_TRY_AGAIN);
    }
}

void ac_policy_resume(const ac_consumer_options *options, ac_item *item, bool has_failed, bool crashed) {
    if (crashed) {
        item->attempts--;
        item->alone = runs_alone(options, item);
        item->attempt.interrupted = true;
        ac_item_set_reason(item, "the consumer died while it was handling this event");
        ac_policy_fail(options, item, AC_TRY_AGAIN);
        if (!item->alone)
            item->fate = AC_FATE_OPEN;
    }
    item->alone = runs_alone(options, item);
    if (item->interruptions || (has_failed && item->attempts))
        item->share = 1;
}

static double blend(double average, double sample) {
    return average > 0 ? average + (sample - average) / 8 : sample;
}

void ac_pace_measure(ac_pace *pace, size_t calls, int64_t calls_us, int64_t overhead_us) {
    pace->call_us = blend(pace->call_us, AC_MAX((double)calls_us / (double)calls, 1));
    pace->overhead_us = blend(pace->overhead_us, (double)overhead_us);
}

void ac_pace_conflict(ac_pace *pace, size_t shared_by, int64_t now_ms) {
    pace->ceiling = AC_MAX(shared_by / 4, 1);
    pace->ceiling_ms = now_ms;
}

size_t ac_pace_share(const ac_pace *pace, size_t most, int64_t now_ms) {
    if (pace->call_us <= 0)
        return 1;
    if (pace->ceiling)
        most = AC_MIN(most, pace->ceiling + (size_t)((now_ms - pace->ceiling_ms) / CEILING_RISE_MS));
    double worthwhile = WORK_PER_OVERHEAD * pace->overhead_us / pace->call_us;
    return (size_t)AC_MAX(AC_MIN(worthwhile, (double)most), 1);
}
