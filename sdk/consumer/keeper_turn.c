/* One turn: write what the workers did, and refill the schedule from Kafka and from the parked events. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "consumer/keeper.h"
#include "consumer/store.h"

enum {
    REPORT_EVERY_MS = 1000,
    SAVE_EVERY_MS = 100,
    GATHER_MS = 10,
    WATCH_EVERY_MS = 250,
    EXPECT_REPEATS_MS = 10000
};

/* Keeps a call that is stuck from holding back any key but its own. Returns whether there is one. */
static bool free_the_others(ac_consumer *consumer, ac_tenure *tenure, int64_t now_ms) {
    bool any = false;
    for (int i = 0; i < consumer->plan.options.workers; i++) {
        ac_worker *worker = &consumer->workers[i];
        if (worker->tenure != tenure || !worker->current || now_ms - worker->current_since_ms < AC_STUCK_MS)
            continue;
        if (worker->shared && !worker->evicted) {
            worker->evicted = true;
            worker->cancelled = true;
            ac_schedule_evict(tenure->schedule, &worker->run, worker->current);
            ac_engine_offer_work(consumer);
        }
        ac_schedule_shelve(tenure->schedule, &worker->run);
        any = true;
    }
    return any;
}

/* While the workers have other keys to go on with, outcomes gather for a moment, to share a commit. */
static int64_t save_due_ms(const ac_keeper *keeper, bool stuck) {
    const ac_tenure *tenure = keeper->tenure;
    ac_urgency urgency = ac_schedule_urgency(tenure->schedule);
    if (urgency != AC_CHANGES_URGENT)
        return urgency == AC_CHANGES_NONE ? INT64_MAX : keeper->turned_ms + SAVE_EVERY_MS;
    return !stuck && !tenure->ending && ac_schedule_is_ready(tenure->schedule) ? keeper->turned_ms + GATHER_MS
                                                                               : 0;
}

static void count_item(ac_consumer_stats *stats, const ac_item *item) {
    stats->handled += item->fate == AC_FATE_COMMITTED || item->fate == AC_FATE_DONE;
    stats->duplicates += item->fate == AC_FATE_DUPLICATE;
    stats->skipped_absent += item->fate == AC_FATE_SKIPPED_ABSENT;
    stats->skipped_state += item->fate == AC_FATE_SKIPPED_STATE;
    stats->retries += item->failed && item->fate != AC_FATE_DEAD;
    stats->dead += item->fate == AC_FATE_DEAD;
}

/* Returns whether it changes any parked events, some of which may then be due. */
static bool collect(ac_keeper *keeper, ac_changes *changes, int64_t *next_offsets) {
    ac_tenure *tenure = keeper->tenure;
    *changes = ac_schedule_collect(tenure->schedule);
    bool touches_parked = changes->parking.count > 0;
    for (size_t i = 0; i < changes->parking.count; i++)
        count_item(&keeper->consumer->stats, changes->parking.at[i]);
    for (size_t i = 0; i < changes->finished.count; i++) {
        count_item(&keeper->consumer->stats, changes->finished.at[i]);
        touches_parked |= changes->finished.at[i]->stored;
        if (changes->finished.at[i]->fate == AC_FATE_DUPLICATE)
            tenure->repeats_until_ms = keeper->turned_ms + EXPECT_REPEATS_MS;
    }
    for (size_t i = 0; i < tenure->track_count; i++)
        next_offsets[i] = ac_schedule_position(tenure->schedule, i, tenure->tracks[i].read_offset);
    return touches_parked;
}

/* Parked events get the larger part, so that a key which is catching up gains on its new events. */
static size_t refill(ac_keeper *keeper, ac_room room, ac_turn *turn) {
    if (room.count && keeper->tenure->track_count && ac_now_ms() >= keeper->load_ms) {
        turn->load = (ac_room){room.count - room.count / 4, room.bytes - room.bytes / 4};
        room = (ac_room){room.count / 4, room.bytes / 4};
    }
    return ac_source_read(keeper->source, keeper->tenure, room, &turn->incoming);
}

static ac_consumer_stats make_report(ac_keeper *keeper) {
    ac_consumer_stats now = ac_consumer_get_stats(keeper->consumer);
    const ac_consumer_stats before = keeper->reported;
    keeper->reported = now;
    now.handled -= before.handled;
    now.duplicates -= before.duplicates;
    now.filtered -= before.filtered;
    now.skipped_absent -= before.skipped_absent;
    now.skipped_state -= before.skipped_state;
    now.retries -= before.retries;
    now.dead -= before.dead;
    return now;
}

/* The handler's reason may quote the payload, so it is kept in the database only. */
static void announce_failures(ac_consumer *consumer, const ac_items *parking) {
    for (size_t i = 0; i < parking->count; i++) {
        const ac_item *item = parking->at[i];
        if (item->fate != AC_FATE_DEAD)
            continue;
        ac_error error;
        ac_fail(&error, AC_REJECT,
                "subscription \"%s\": the event at offset %" PRId64 " in partition %" PRId32
                " of topic \"%s\" is dead after attempt %d",
                consumer->plan.options.name, item->event->offset, item->event->partition, item->event->topic,
                item->attempts);
        ac_hint(&error, "`aftercommit parked list` and the view aftercommit.inbox_parked_events show why");
        ac_log_error(AC_LOG_WARNING, &error);
        ac_bell_ring(&consumer->janitor_bell);
    }
}

static int64_t total_lag(const ac_tenure *tenure) {
    int64_t lag = 0;
    for (size_t i = 0; i < tenure->track_count; i++)
        lag += AC_MAX(tenure->tracks[i].end_offset - AC_MAX(tenure->tracks[i].next_offset, 0), 0);
    return lag;
}

static void add_all(ac_schedule *schedule, ac_items *items) {
    for (size_t i = 0; i < items->count; i++)
        ac_schedule_add(schedule, items->at[i]);
    items->count = 0;
}

static void apply(ac_keeper *keeper, ac_turn *turn, bool committed) {
    ac_consumer *consumer = keeper->consumer;
    ac_tenure *tenure = keeper->tenure;
    pthread_mutex_lock(&consumer->mutex);
    ac_schedule_confirm(tenure->schedule, &turn->changes);
    if (committed) {
        tenure->step++;
        add_all(tenure->schedule, &turn->loaded);
        add_all(tenure->schedule, &turn->incoming);
        consumer->stats.paused = turn->paused;
        consumer->stats.lag = total_lag(tenure);
        ac_engine_offer_work(consumer);
    } else {
        tenure->ending = true;
    }
    pthread_mutex_unlock(&consumer->mutex);
    ac_items_free(&turn->loaded);
    ac_items_free(&turn->incoming);
}

static ac_status take_turn(ac_keeper *keeper, ac_turn *turn, ac_error *error) {
    ac_consumer_stats report;
    if (ac_now_ms() >= keeper->report_ms) {
        ac_source_measure(keeper->source, keeper->tenure);
        report = make_report(keeper);
        turn->report = &report;
        keeper->report_ms = ac_now_ms() + REPORT_EVERY_MS;
    }
    ac_status status = ac_store_turn(keeper->conn, keeper->consumer, keeper->tenure, turn, error);
    keeper->turned_ms = ac_now_ms();
    if (status == AC_OK) {
        announce_failures(keeper->consumer, &turn->changes.parking);
        /* An operator can make an event due at any time. */
        if (turn->load.count)
            keeper->load_ms = AC_MIN(keeper->turned_ms + turn->due_in_ms, keeper->report_ms);
        if (turn->report)
            ac_source_commit(keeper->source, keeper->tenure);
    }
    turn->report = NULL;
    apply(keeper, turn, status == AC_OK);
    return status;
}

ac_status ac_keeper_turn(ac_keeper *keeper, int64_t *wake_ms, ac_error *error) {
    ac_consumer *consumer = keeper->consumer;
    ac_tenure *tenure = keeper->tenure;
    int64_t now_ms = ac_now_ms();
    bool has_more = ac_source_has_more(keeper->source) || (tenure->track_count && now_ms >= keeper->load_ms);

    pthread_mutex_lock(&consumer->mutex);
    bool stuck = free_the_others(consumer, tenure, now_ms);
    bool open = !tenure->ending && !consumer->stats.paused && consumer->capacity > 0;
    ac_room room = open ? ac_schedule_room(tenure->schedule) : (ac_room){0};
    int64_t save_ms = save_due_ms(keeper, stuck);
    bool due = now_ms >= AC_MIN(save_ms, keeper->report_ms) || (has_more && room.count);
    if (!due) {
        consumer->backed_up = open && has_more;
        *wake_ms = AC_MIN(save_ms, keeper->report_ms);
        if (!ac_schedule_is_empty(tenure->schedule))
            *wake_ms = AC_MIN(*wake_ms, now_ms + WATCH_EVERY_MS);
        if (keeper->load_ms > now_ms)
            *wake_ms = AC_MIN(*wake_ms, keeper->load_ms);
        pthread_mutex_unlock(&consumer->mutex);
        return AC_OK;
    }
    int64_t *next_offsets = ac_alloc(tenure->track_count, sizeof *next_offsets);
    ac_turn turn = {.next_offsets = next_offsets};
    if (collect(keeper, &turn.changes, next_offsets))
        keeper->load_ms = now_ms;
    pthread_mutex_unlock(&consumer->mutex);

    size_t filtered = refill(keeper, room, &turn);
    pthread_mutex_lock(&consumer->mutex);
    consumer->stats.filtered += filtered;
    pthread_mutex_unlock(&consumer->mutex);
    ac_status status = take_turn(keeper, &turn, error);
    free(next_offsets);
    *wake_ms = now_ms;
    return status;
}
