#include "relay/blame.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum { MIN_BATCH_BYTES = 256 };

hold hold_of(event_ref event, bool whole_topic, const char *format, ...) {
    hold made = {.event = event, .whole_topic = whole_topic};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(made.reason, sizeof made.reason, format, arguments);
    va_end(arguments);
    ac_utf8_mend(made.reason, strlen(made.reason));
    return made;
}

bool blame_foresee(const outbox_event *event, size_t size, int64_t max_bytes, bool compacted, hold *verdict) {
    if (max_bytes && size > (size_t)max_bytes)
        *verdict = hold_of(
            event->ref, false,
            "the record is too large: it has %zu bytes, and max.message.bytes of topic \"%s\" is %" PRId64,
            size, event->topic, max_bytes);
    else if (compacted && !event->key.data)
        *verdict =
            hold_of(event->ref, false, "the event has no key, and topic \"%s\" is compacted", event->topic);
    else
        return false;
    return true;
}

bool blame_assign(const evidence *seen, const outbox_event *probed, const position *reached, caution *care,
                  hold *holds, size_t *count) {
    bool untraced = false;
    *count = 0;
    for (const fault *each = seen->faults; each < seen->faults + seen->count; each++) {
        bool of_record = each->kind == FAULT_SIZE || each->kind == FAULT_RECORD;
        if (of_record && !care->one_by_one) {
            untraced = true;
            care->oversize = each->kind == FAULT_SIZE;
        } else if (each->kind != FAULT_STALL || seen->kafka_works) {
            care->oversize &= !of_record;
            holds[(*count)++] = hold_of(each->event, !of_record, "could not publish to topic \"%s\": %s",
                                        each->topic, each->cause);
        }
    }
    if (seen->forbidden && probed)
        holds[(*count)++] = hold_of(probed->ref, true,
                                    "could not publish to topic \"%s\": topic authorization "
                                    "failed; grant Write on it",
                                    probed->topic);
    bool start_probing = seen->forbidden && !care->probe_topics;
    care->probe_topics |= start_probing;
    /* After the first strike the topics' limits are read again, and that usually explains it. */
    if (untraced && ++care->strikes > 1)
        care->one_by_one = true;
    if (untraced && position_is_after(reached, &care->until))
        care->until = *reached;
    return *count > 0 || untraced || start_probing;
}

bool blame_relax(caution *care, const position *published, int64_t batch_bytes) {
    if (position_is_after(&care->until, published))
        return false;
    bool was_slow = care->one_by_one;
    /* Each record went through alone, so it was their batches that were too large. */
    if (was_slow && care->oversize)
        care->batch_bytes = AC_MAX(batch_bytes / 4, MIN_BATCH_BYTES);
    *care = (caution){
        .probe_topics = care->probe_topics, .batch_bytes = care->batch_bytes, .stalled_ms = care->stalled_ms};
    return was_slow;
}
