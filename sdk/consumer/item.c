#include "consumer/item.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "consumer/hosted.h"

enum { MAX_REASON_BYTES = 2000 };

ac_item *ac_item_new(ac_event *event, size_t track, int position) {
    size_t id_size = strlen(event->id);
    ac_item *item = ac_alloc(1, sizeof *item + sizeof item->scope + id_size);
    item->event = event;
    item->scope = ac_event_scope(event);
    item->track = track;
    item->position = position;
    item->share = SIZE_MAX;
    item->loose = !event->key.data;
    item->identity_size = sizeof item->scope + id_size;
    memcpy(item->identity, &item->scope, sizeof item->scope);
    memcpy(item->identity + sizeof item->scope, event->id, id_size);
    return item;
}

void ac_item_free(ac_item *item) {
    ac_event_free(item->event);
    free(item->attempt.reason);
    free(item);
}

size_t ac_item_size(const ac_item *item) {
    return sizeof *item + ac_event_size(item->event);
}

bool ac_item_needs_recording(const ac_item *item) {
    return item->fate >= AC_FATE_DONE && item->fate <= AC_FATE_SKIPPED_STATE;
}

bool ac_item_needs_parking(const ac_item *item) {
    return item->fate >= AC_FATE_WAITING;
}

void ac_item_begin_attempt(ac_item *item, const atomic_bool *cancelled) {
    free(item->attempt.reason);
    item->attempt = (struct ac_attempt){.cancelled = cancelled};
    item->event->attempt = item->attempts + 1;
    item->event->engine = &item->attempt;
}

static void set_reason(struct ac_attempt *attempt, const char *reason) {
    size_t size = reason ? strnlen(reason, MAX_REASON_BYTES) : 0;
    char *copy = size ? ac_copy(reason, size) : NULL;
    if (copy) {
        ac_utf8_mend(copy, size);
        ac_trim(copy);
    }
    free(attempt->reason);
    attempt->reason = copy;
}

void ac_item_set_reason(ac_item *item, const char *reason) {
    set_reason(&item->attempt, reason);
}

static ac_verdict blame(const ac_event *event, ac_verdict verdict, int64_t after_ms, bool interrupted,
                        const char *reason) {
    struct ac_attempt *attempt = event->engine;
    if (attempt) {
        attempt->blamed = true;
        attempt->verdict = verdict;
        attempt->after_ms = after_ms;
        attempt->interrupted = interrupted;
        set_reason(attempt, reason);
    }
    return verdict;
}

ac_verdict ac_try_again(const ac_event *event, int64_t after_ms, const char *reason) {
    return blame(event, AC_TRY_AGAIN, after_ms, false, reason);
}

ac_verdict ac_give_up(const ac_event *event, const char *reason) {
    return blame(event, AC_GIVE_UP, 0, false, reason);
}

ac_verdict ac_interrupted(const ac_event *event, const char *reason) {
    return blame(event, AC_TRY_AGAIN, 0, true, reason);
}

bool ac_event_is_cancelled(const ac_event *event) {
    return event->engine && *event->engine->cancelled;
}

void ac_items_add(ac_items *items, ac_item *item) {
    if (items->count == items->capacity) {
        items->capacity = AC_MAX(2 * items->capacity, 64);
        items->at = ac_realloc((void *)items->at, items->capacity, sizeof(ac_item *));
    }
    items->at[items->count++] = item;
}

void ac_items_drop(ac_items *items) {
    free((void *)items->at);
    *items = (ac_items){0};
}

void ac_items_free(ac_items *items) {
    for (size_t i = 0; i < items->count; i++)
        ac_item_free(items->at[i]);
    ac_items_drop(items);
}
