/* The schedule between a model of the database and workers that act in any order, with crashes. */
#include "unit.h"

#include "consumer/events.h"
#include "consumer/schedule.h"

enum { EVENTS = 150, MAX_KEYS = 8, WORKERS = 3, WINDOW = 32, NO_KEY = 0 };

typedef enum { UNPARKED, HELD, WAITING, ACTIVE } parked_state;

typedef struct {
    unsigned seed;
    int keys[EVENTS];
    /* The database. */
    bool handled[EVENTS];
    parked_state parked[EVENTS];
    int position;
    /* The process. */
    ac_schedule *schedule;
    int read;
    ac_items runs[WORKERS];
    bool in_turn;
    ac_changes changes;
    ac_items arriving;
} world;

static bool chance(world *self, int percent) {
    return unit_random(&self->seed, 100) < percent;
}

static ac_item *make_item(const world *self, int offset) {
    char key[] = {(char)('a' + self->keys[offset]), '\0'};
    return unit_item(self->keys[offset] == NO_KEY ? NULL : key, offset);
}

static bool same_lane(const world *self, int a, int b) {
    return a == b || (self->keys[a] == self->keys[b] && self->keys[a] != NO_KEY);
}

static void record(world *self, int offset) {
    assert_false(self->handled[offset]);
    for (int earlier = 0; earlier < offset; earlier++)
        assert_true(self->handled[earlier] || !same_lane(self, earlier, offset));
    self->handled[offset] = true;
}

static void promote(world *self) {
    bool taken[MAX_KEYS] = {0};
    for (int i = 0; i < EVENTS; i++) {
        if (self->parked[i] == HELD && !taken[self->keys[i]])
            self->parked[i] = WAITING;
        else if (self->parked[i] == WAITING)
            assert_false(taken[self->keys[i]]);
        taken[self->keys[i]] |= self->parked[i] && self->keys[i] != NO_KEY;
    }
}

static void write_changes(world *self) {
    for (size_t i = 0; i < self->changes.finished.count; i++) {
        const ac_item *item = self->changes.finished.at[i];
        if (ac_item_needs_recording(item))
            record(self, (int)item->event->offset);
        if (item->stored)
            self->parked[item->event->offset] = UNPARKED;
    }
    for (size_t i = 0; i < self->changes.parking.count; i++) {
        const ac_item *item = self->changes.parking.at[i];
        int offset = (int)item->event->offset;
        assert_int_equal(self->parked[offset], item->stored ? ACTIVE : UNPARKED);
        /* Rows are ordered by when they were inserted, so that has to be by offset. */
        for (int later = offset + 1; !item->stored && later < EVENTS; later++)
            assert_false(self->parked[later] && same_lane(self, offset, later));
        self->parked[offset] = item->fate == AC_FATE_HELD     ? HELD
                               : item->fate == AC_FATE_ACTIVE ? ACTIVE
                                                              : WAITING;
    }
    promote(self);
    self->position = (int)ac_schedule_position(self->schedule, 0, self->read);
    for (int i = 0; i < self->position; i++)
        assert_true(self->handled[i] || self->parked[i]);
}

static void load(world *self, size_t room) {
    for (int head = 0; head < EVENTS; head++) {
        if (self->parked[head] != WAITING || chance(self, 60))
            continue;
        for (int i = head; i < EVENTS && self->arriving.count < room; i++) {
            if (!self->parked[i] || !same_lane(self, head, i))
                continue;
            ac_item *item = make_item(self, i);
            item->stored = true;
            item->alone = chance(self, 5);
            item->fate = self->handled[i] ? AC_FATE_DUPLICATE : AC_FATE_OPEN;
            self->parked[i] = ACTIVE;
            ac_items_add(&self->arriving, item);
            if (chance(self, 30))
                break;
        }
    }
}

static void read_records(world *self, size_t room) {
    for (; self->read < EVENTS && self->arriving.count < room && !chance(self, 5); self->read++) {
        ac_item *item = make_item(self, self->read);
        for (int i = 0; i < EVENTS; i++)
            if (self->parked[i] && same_lane(self, i, self->read))
                item->fate = self->parked[i] == ACTIVE ? AC_FATE_OPEN : AC_FATE_HELD;
        if (self->handled[self->read] || self->parked[self->read])
            item->fate = AC_FATE_DUPLICATE;
        ac_items_add(&self->arriving, item);
    }
}

static void begin_turn(world *self) {
    ac_items *stuck = &self->runs[unit_random(&self->seed, WORKERS)];
    if (stuck->count && chance(self, 30)) {
        if (chance(self, 50))
            ac_schedule_evict(self->schedule, stuck, stuck->at[unit_random(&self->seed, (int)stuck->count)]);
        ac_schedule_shelve(self->schedule, stuck);
    }
    size_t room = ac_schedule_room(self->schedule).count;
    assert_in_range(room, 0, WINDOW);
    self->changes = ac_schedule_collect(self->schedule);
    write_changes(self);
    load(self, room - room / 4);
    read_records(self, room);
}

static void end_turn(world *self) {
    ac_schedule_confirm(self->schedule, &self->changes);
    for (size_t i = 0; i < self->arriving.count; i++)
        ac_schedule_add(self->schedule, self->arriving.at[i]);
    ac_items_drop(&self->arriving);
}

static void begin_run(world *self, ac_items *run) {
    size_t most = 1 + unit_random(&self->seed, 6);
    bool ready = ac_schedule_is_ready(self->schedule);
    ac_schedule_take(self->schedule, most, chance(self, 20), run);
    assert_in_range(run->count, ready, ready ? most : 0);
    for (const ac_items *other = self->runs; other < self->runs + WORKERS; other++) {
        for (size_t i = 0; i < run->count; i++) {
            assert_true(run->count <= (run->at[i]->alone ? 1 : run->at[i]->share));
            for (size_t j = 0; other != run && j < other->count; j++) {
                assert_false(run->at[i]->alone || other->at[j]->alone);
                assert_false(
                    same_lane(self, (int)run->at[i]->event->offset, (int)other->at[j]->event->offset));
            }
        }
    }
}

/* It commits some, or is done outside a transaction, or rolls back with or without a culprit. */
static void end_run(world *self, ac_items *run) {
    size_t place = unit_random(&self->seed, (int)run->count);
    if (chance(self, 20)) {
        run->at[place]->fate = AC_FATE_WAITING;
    } else if (chance(self, 10)) {
        run->at[place]->share = AC_MAX(run->count / 2, 1);
    } else if (run->count == 1 && chance(self, 50)) {
        run->at[0]->fate = AC_FATE_DONE;
    } else {
        for (size_t i = 0, count = chance(self, 80) ? run->count : place; i < count; i++) {
            record(self, (int)run->at[i]->event->offset);
            run->at[i]->fate = AC_FATE_COMMITTED;
        }
    }
    ac_schedule_settle(self->schedule, run);
}

static void stop(world *self) {
    for (ac_items *run = self->runs; run < self->runs + WORKERS; run++) {
        if (run->count)
            ac_schedule_settle(self->schedule, run);
        ac_items_drop(run);
    }
    if (self->in_turn)
        end_turn(self);
    self->in_turn = false;
    ac_schedule_free(self->schedule);
}

static void start(world *self) {
    self->schedule = ac_schedule_new(1, (ac_room){WINDOW, 1 << 20}, WORKERS);
    self->read = self->position;
    for (int i = 0; i < EVENTS; i++)
        self->parked[i] = self->parked[i] == ACTIVE ? HELD : self->parked[i];
    promote(self);
}

static bool is_finished(const world *self) {
    for (int i = 0; i < EVENTS; i++)
        if (!self->handled[i] || self->parked[i])
            return false;
    return self->position == EVENTS;
}

static void step(world *self) {
    ac_items *run = &self->runs[unit_random(&self->seed, WORKERS)];
    if (unit_random(&self->seed, 300) == 0) {
        stop(self);
        start(self);
    } else if (chance(self, 40)) {
        (self->in_turn ? end_turn : begin_turn)(self);
        self->in_turn = !self->in_turn;
    } else {
        (run->count ? end_run : begin_run)(self, run);
    }
}

static void test_p4_p5_every_event_is_handled_once_and_in_its_keys_order(void **) {
    for (unsigned seed = 1; seed <= 400; seed++) {
        world self = {.seed = seed};
        int keys = 2 + unit_random(&self.seed, MAX_KEYS - 1);
        for (int i = 0; i < EVENTS; i++)
            self.keys[i] = unit_random(&self.seed, keys);
        start(&self);
        for (int steps = 0; !is_finished(&self); steps++) {
            if (steps > 100000)
                fail_msg("seed %u is stuck", seed);
            step(&self);
        }
        stop(&self);
    }
}

static void test_c4_an_id_that_is_in_memory_already_is_a_duplicate(void **) {
    ac_schedule *schedule = ac_schedule_new(1, (ac_room){WINDOW, 1 << 20}, WORKERS);
    ac_schedule_add(schedule, ac_item_new(unit_event("a", 0, UNIT_HEADERS("ce_id", "1")), 0, 1));
    ac_schedule_add(schedule, ac_item_new(unit_event("b", 1, UNIT_HEADERS("ce_id", "1")), 0, 1));
    ac_schedule_add(schedule,
                    ac_item_new(unit_event("c", 2, UNIT_HEADERS("ce_id", "1", "ce_replay", "r")), 0, 1));
    ac_changes changes = ac_schedule_collect(schedule);
    assert_int_equal(changes.finished.count, 1);
    assert_int_equal(changes.finished.at[0]->event->offset, 1);
    assert_int_equal(changes.finished.at[0]->fate, AC_FATE_DUPLICATE);
    ac_schedule_confirm(schedule, &changes);
    ac_schedule_free(schedule);
}

static void test_the_window_is_bounded_by_bytes_too(void **) {
    ac_item *item = unit_item("a", 0);
    ac_schedule *schedule = ac_schedule_new(1, (ac_room){WINDOW, ac_item_size(item)}, WORKERS);
    assert_int_equal(ac_schedule_room(schedule).count, WINDOW);
    ac_schedule_add(schedule, item);
    assert_int_equal(ac_schedule_room(schedule).count, 0);
    ac_schedule_free(schedule);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_p4_p5_every_event_is_handled_once_and_in_its_keys_order),
        cmocka_unit_test(test_c4_an_id_that_is_in_memory_already_is_a_duplicate),
        cmocka_unit_test(test_the_window_is_bounded_by_bytes_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
