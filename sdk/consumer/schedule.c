#include "consumer/schedule.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* Each step along a bucket's chain is a cache miss, and uthash lets a chain reach ten. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 4U

/* A run stops growing at this part of the window's bytes, which leaves large events for other workers. */
enum { RUNS_PER_WINDOW = 8 };

typedef struct ac_lane {
    ac_item *queue;
    ac_room used;
    size_t track;
    bool keyed;
    bool ready;
    bool running;
    size_t recording; /* Finished items that the database does not know of yet. */
    size_t spilled;   /* Items about to be parked; whatever comes meanwhile follows them. */
    struct ac_lane *prev, *next;
    UT_hash_handle hh;
    char key[];
} lane;

typedef struct {
    lane *lanes;
    ac_item *unfinished;
} track;

struct ac_schedule {
    ac_room window;
    ac_room used;
    size_t workers;
    size_t running;
    bool alone;
    bool urgent;
    lane *ready;
    ac_item *identities;
    ac_changes changes;
    track tracks[];
};

ac_schedule *ac_schedule_new(size_t track_count, ac_room window, size_t workers) {
    ac_schedule *schedule = ac_alloc(1, sizeof *schedule + track_count * sizeof(track));
    schedule->window = window;
    schedule->workers = workers;
    return schedule;
}

static lane *find_lane(ac_schedule *schedule, const ac_item *item) {
    ac_bytes key = item->loose ? (ac_bytes){"", 0} : item->event->key;
    lane **lanes = &schedule->tracks[item->track].lanes;
    lane *found = NULL;
    if (!item->loose)
        HASH_FIND(hh, *lanes, key.data, key.size, found);
    if (found)
        return found;
    found = ac_alloc(1, sizeof *found + key.size);
    found->track = item->track;
    found->keyed = !item->loose;
    memcpy(found->key, key.data, key.size);
    if (found->keyed)
        HASH_ADD(hh, *lanes, key, key.size, found);
    return found;
}

static void enqueue(ac_schedule *schedule, lane *own, ac_item *item) {
    DL_APPEND(own->queue, item);
    own->used = (ac_room){own->used.count + 1, own->used.bytes + ac_item_size(item)};
    schedule->used = (ac_room){schedule->used.count + 1, schedule->used.bytes + ac_item_size(item)};
}

static void dequeue(ac_schedule *schedule, lane *own, ac_item *item) {
    DL_DELETE(own->queue, item);
    own->used = (ac_room){own->used.count - 1, own->used.bytes - ac_item_size(item)};
    schedule->used = (ac_room){schedule->used.count - 1, schedule->used.bytes - ac_item_size(item)};
}

static void spill(ac_schedule *schedule, lane *own, ac_item *item, ac_fate fate) {
    item->fate = fate;
    item->lane = own;
    own->spilled++;
    ac_items_add(&schedule->changes.parking, item);
    schedule->urgent = true;
}

/* Parks `first`, with the given fate, and all that follow it. */
static void spill_from(ac_schedule *schedule, lane *own, ac_item *first, ac_fate fate) {
    for (ac_item *item = first, *next; item; item = next) {
        next = item->next;
        dequeue(schedule, own, item);
        spill(schedule, own, item, item == first ? fate : AC_FATE_HELD);
    }
}

static void finish(ac_schedule *schedule, ac_item *item) {
    if (ac_item_needs_recording(item))
        item->lane->recording++;
    else
        item->lane = NULL;
    ac_items_add(&schedule->changes.finished, item);
    schedule->urgent |= item->lane || item->stored;
}

/* Does whatever a change to the lane calls for. That may be to free it. */
static void advance(ac_schedule *schedule, lane *own) {
    if (own->ready || own->running || own->recording)
        return;
    if (own->queue && ac_item_needs_parking(own->queue))
        spill_from(schedule, own, own->queue, own->queue->fate);
    if (own->queue) {
        own->ready = true;
        DL_APPEND(schedule->ready, own);
    } else if (!own->spilled) {
        if (own->keyed)
            HASH_DELETE(hh, schedule->tracks[own->track].lanes, own);
        free(own);
    }
}

void ac_schedule_add(ac_schedule *schedule, ac_item *item) {
    ac_item *twin;
    HASH_FIND(hh, schedule->identities, item->identity, item->identity_size, twin);
    if (twin || item->fate == AC_FATE_DUPLICATE) {
        item->fate = AC_FATE_DUPLICATE;
        finish(schedule, item);
        return;
    }
    item->indexed = true;
    HASH_ADD(hh, schedule->identities, identity, item->identity_size, item);
    if (!item->stored)
        DL_APPEND2(schedule->tracks[item->track].unfinished, item, older, newer);
    lane *own = item->lane = find_lane(schedule, item);
    if (own->spilled || item->fate == AC_FATE_HELD)
        spill(schedule, own, item, AC_FATE_HELD);
    else
        enqueue(schedule, own, item);
    advance(schedule, own);
}

ac_room ac_schedule_room(const ac_schedule *schedule) {
    ac_room window = schedule->window;
    ac_room room = {window.count - AC_MIN(schedule->used.count, window.count),
                    window.bytes - AC_MIN(schedule->used.bytes, window.bytes)};
    bool starving = !schedule->ready && schedule->running < schedule->workers;
    size_t part = starving ? 16 : 2;
    return room.count * part >= window.count && room.bytes * part >= window.bytes ? room : (ac_room){0};
}

int64_t ac_schedule_position(const ac_schedule *schedule, size_t place, int64_t otherwise) {
    const ac_item *oldest = schedule->tracks[place].unfinished;
    return oldest ? oldest->event->offset : otherwise;
}

bool ac_schedule_is_empty(const ac_schedule *schedule) {
    return schedule->used.count == 0;
}

bool ac_schedule_is_ready(const ac_schedule *schedule) {
    return schedule->ready && !schedule->alone && !(schedule->ready->queue->alone && schedule->running);
}

void ac_schedule_take(ac_schedule *schedule, size_t most, bool one_per_lane, ac_items *run) {
    if (!ac_schedule_is_ready(schedule))
        return;
    schedule->alone = schedule->ready->queue->alone;
    schedule->running++;
    size_t bytes = 0;
    for (lane *own; (own = schedule->ready);) {
        for (ac_item *item = own->queue; item && item->fate == AC_FATE_OPEN; item = item->next) {
            size_t share = item->alone ? 1 : item->share;
            if (run->count >= AC_MIN(most, share) || (own->running && one_per_lane) ||
                bytes > schedule->window.bytes / RUNS_PER_WINDOW)
                break;
            most = AC_MIN(most, share);
            bytes += ac_item_size(item);
            item->taken = own->running = true;
            ac_items_add(run, item);
        }
        if (!own->running)
            break;
        own->ready = false;
        DL_DELETE(schedule->ready, own);
    }
}

/* An item that failed stays in its lane until those before it are through. */
static void give_back(ac_schedule *schedule, ac_item *const *items, size_t count) {
    for (size_t i = 0; i < count; i++) {
        ac_item *item = items[i];
        lane *own = item->lane;
        item->taken = false;
        if (item->fate != AC_FATE_OPEN && !ac_item_needs_parking(item)) {
            dequeue(schedule, own, item);
            finish(schedule, item);
        }
        if (i + 1 == count || items[i + 1]->lane != own) {
            own->running = false;
            advance(schedule, own);
        }
    }
}

void ac_schedule_settle(ac_schedule *schedule, ac_items *run) {
    give_back(schedule, run->at, run->count);
    run->count = 0;
    schedule->running--;
    schedule->alone = false;
}

size_t ac_schedule_running(const ac_schedule *schedule) {
    return schedule->running;
}

void ac_schedule_evict(ac_schedule *schedule, ac_items *run, const ac_item *slow) {
    ac_items others = {0};
    size_t kept = 0;
    for (size_t i = 0; i < run->count; i++) {
        if (run->at[i]->lane == slow->lane)
            run->at[kept++] = run->at[i];
        else
            ac_items_add(&others, run->at[i]);
    }
    run->count = kept;
    give_back(schedule, others.at, others.count);
    ac_items_drop(&others);
}

static void leave_to_database(ac_schedule *schedule, ac_item *item) {
    if (item->indexed && !item->stored)
        DL_DELETE2(schedule->tracks[item->track].unfinished, item, older, newer);
}

/* The running items stay with their worker, and copies are parked for them. */
static void shelve_lane(ac_schedule *schedule, lane *own) {
    ac_item *item = own->queue;
    for (; item && item->taken; item = item->next) {
        if (item->stored)
            continue;
        ac_item *copy = ac_item_new(ac_event_copy(item->event), item->track, item->position);
        copy->attempts = item->attempts;
        spill(schedule, own, copy, AC_FATE_ACTIVE);
        leave_to_database(schedule, item);
        item->stored = true;
    }
    spill_from(schedule, own, item, AC_FATE_HELD);
}

void ac_schedule_shelve(ac_schedule *schedule, const ac_items *run) {
    size_t part = 2 * AC_MAX(schedule->running, 4);
    for (size_t i = 0; i < run->count; i++) {
        lane *own = run->at[i]->lane;
        bool has_waiting = !own->queue->prev->taken;
        if (has_waiting && (own->used.count * part > schedule->window.count ||
                            own->used.bytes * part > schedule->window.bytes))
            shelve_lane(schedule, own);
    }
}

ac_urgency ac_schedule_urgency(const ac_schedule *schedule) {
    if (schedule->urgent)
        return AC_CHANGES_URGENT;
    return schedule->changes.finished.count ? AC_CHANGES_SOME : AC_CHANGES_NONE;
}

static void forget(ac_schedule *schedule, ac_item *item) {
    leave_to_database(schedule, item);
    if (item->indexed)
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the item is in the table.
        HASH_DELETE(hh, schedule->identities, item);
}

ac_changes ac_schedule_collect(ac_schedule *schedule) {
    ac_changes changes = schedule->changes;
    schedule->changes = (ac_changes){0};
    schedule->urgent = false;
    for (size_t i = 0; i < changes.finished.count; i++)
        forget(schedule, changes.finished.at[i]);
    for (size_t i = 0; i < changes.parking.count; i++) {
        ac_item *item = changes.parking.at[i];
        forget(schedule, item);
        if (--item->lane->spilled == 0)
            advance(schedule, item->lane);
    }
    return changes;
}

void ac_schedule_confirm(ac_schedule *schedule, ac_changes *changes) {
    for (size_t i = 0; i < changes->finished.count; i++) {
        lane *own = changes->finished.at[i]->lane;
        if (own && --own->recording == 0)
            advance(schedule, own);
    }
    ac_items_free(&changes->finished);
    ac_items_free(&changes->parking);
}

void ac_schedule_free(ac_schedule *schedule) {
    if (!schedule)
        return;
    while (schedule->ready || ac_schedule_urgency(schedule) != AC_CHANGES_NONE) {
        lane *own = schedule->ready;
        if (own) {
            own->ready = false;
            DL_DELETE(schedule->ready, own);
            spill_from(schedule, own, own->queue, AC_FATE_HELD);
        }
        ac_changes changes = ac_schedule_collect(schedule);
        ac_schedule_confirm(schedule, &changes);
    }
    free(schedule);
}
