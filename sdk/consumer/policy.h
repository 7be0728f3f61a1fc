/* What becomes of an event that did not go through, and how many calls share a transaction. No I/O. */
#pragma once

#include "consumer/item.h"

/* In all of these, `options` has its defaults filled in. */

/* Uses up an attempt, and leaves the item waiting or dead. */
void ac_policy_fail(const ac_consumer_options *options, ac_item *item, ac_verdict verdict);
/* Acts on the existence check's answer. The item stays open if the handler should run. */
void ac_policy_answer(const ac_consumer_options *options, ac_item *item, const ac_answer *answer);
/* For an item back from the database, whose `attempts` include the one that `crashed` its consumer. */
void ac_policy_resume(const ac_consumer_options *options, ac_item *item, bool has_failed, bool crashed);

/* Running averages of what a handler's call and a transaction's own work take. Start with {0}. */
typedef struct {
    double call_us;
    double overhead_us;
    size_t ceiling; /* After calls that shared a transaction got in each other's way; 0 before. */
    int64_t ceiling_ms;
} ac_pace;

void ac_pace_measure(ac_pace *pace, size_t calls, int64_t calls_us, int64_t overhead_us);
void ac_pace_conflict(ac_pace *pace, size_t shared_by, int64_t now_ms);
/* How many calls the next transaction should hold, from 1 to `most`. */
size_t ac_pace_share(const ac_pace *pace, size_t most, int64_t now_ms);
