/* store.h on the model's database. An event's number is its row's, from 1. */
#include "unit.h"
#include "world.h"

struct store {
    const void *holder;
    int term;
    position after;
    position published;
    int max_rows;
};

static database *const db = &world.db;

store *store_new(const sidecar *, const char *sidecar_id) {
    store *self = ac_alloc(1, sizeof *self);
    self->holder = sidecar_id;
    return self;
}

void store_free(store *self) {
    free(self);
}

void page_clear(page *self) {
    free(self->events);
    *self = (page){0};
}

static bool leads(const store *self) {
    return self->term && !db->terms[self->term].ended;
}

/* Ends a step that needed the lease. */
static ac_status answer(const store *self, ac_error *error) {
    AC_TRY(step_ends(error));
    return leads(self) ? AC_OK : ac_fail(error, AC_REJECT, "the lease has passed");
}

ac_status store_read_state(store *self, outbox_state *state, ac_error *error) {
    step_begins();
    const term_row *last = &db->terms[db->last_term];
    *state = (outbox_state){.id = "00000000000000aa",
                            .done = {.last.batch = db->done, .total = db->total},
                            .term = db->last_term,
                            .beat = last->beat,
                            .lease_ms = world.settings.lease_ms,
                            .lease_is_free = !db->last_term || last->ended || last->holder == self->holder};
    id_text(db->batch_ids[db->done], state->done.batch_id);
    state->cluster_id[0] = state->cursor_topic[0] = db->bound ? 'k' : '\0';
    return step_ends(error);
}

ac_status store_take_lease(store *self, const outbox_state *seen, term *granted, ac_error *error) {
    *granted = (term){0};
    bool runs = step_begins();
    term_row *last = &db->terms[db->last_term];
    if (runs && seen->term == db->last_term &&
        (seen->beat == last->beat || last->ended || last->holder == self->holder)) {
        assert_true(db->last_term < MAX_TERMS - 1);
        last->ended = true;
        last[1] = (term_row){.id = ++world.next_id, .holder = self->holder};
        granted->no = ++db->last_term;
        id_text(last[1].id, granted->id);
    }
    AC_TRY(step_ends(error));
    self->term = (int)granted->no;
    return AC_OK;
}

ac_status store_check_lease(store *self, ac_error *error) {
    step_begins();
    return answer(self, error);
}

void store_end_lease(store *self) {
    if (!world.running->dead)
        db->terms[self->term].ended = true;
    self->term = 0;
}

ac_status store_trace_cursor(store *, const cursor *mark, cursor_trace *trace, ac_error *error) {
    step_begins();
    *trace = (cursor_trace){.batch = db->batch_ids[mark->at.last.batch] == id_number(mark->at.batch_id)};
    const event_ref *last = &mark->at.last;
    int64_t total = db->total;
    for (const event_row *row = db->rows; row < db->rows + db->row_count; row++) {
        position at = {.last = {row->batch, row->index, row - db->rows + 1}};
        total += !row->moved && row->batch > db->done && !position_is_after(&at, &mark->at);
    }
    trace->batch &= last->batch <= db->done || total <= mark->at.total;
    for (int i = 1; i <= db->last_term; i++)
        trace->term |= db->terms[i].id == id_number(mark->term_id) && db->terms[i].beat >= mark->beat;
    return step_ends(error);
}

ac_status store_stop(store *self, stop_kind, const char *, ac_error *error) {
    return store_check_lease(self, error);
}

ac_status store_bind(store *self, const kafka_names *, ac_error *error) {
    db->bound |= step_begins() && leads(self);
    return answer(self, error);
}

ac_status store_skip_batches(store *self, int64_t lost, ac_error *error) {
    if (step_begins() && leads(self) && db->last_batch <= lost) {
        db->last_batch = (int)lost + 1;
        db->batch_ids[db->last_batch] = ++world.next_id;
    }
    return answer(self, error);
}

ac_status store_report(store *, const char *kind, const char *, const char *, ac_error *error) {
    db->rewind_reported |= step_begins() && strcmp(kind, "rewind") == 0;
    return step_ends(error);
}

ac_status store_note_topic(store *, const char *, int, int *before, ac_error *error) {
    *before = 0;
    step_begins();
    return step_ends(error);
}

ac_status store_raise_floor(store *, int64_t *floor, ac_error *) {
    *floor = 0;
    return AC_OK;
}

static int64_t place_of(const event_row *row) {
    return row->place ? row->place : (int64_t)row->batch * MAX_ROWS + (row - db->rows);
}

ac_status store_hold(store *self, const hold *holds, size_t count, ac_error *error) {
    bool runs = step_begins() && leads(self);
    for (size_t i = 0; runs && i < count; i++) {
        const event_row *row = &db->rows[holds[i].event.n - 1];
        const scripted_event *event = &world.script[row->event];
        hold_row *held = &db->holds[event->topic][holds[i].whole_topic ? WHOLE_TOPIC : event->key];
        int64_t since = holds[i].whole_topic ? 0 : place_of(row);
        if (!row->moved)
            *held = (hold_row){.exists = true,
                               .since = held->exists ? AC_MIN(held->since, since) : since,
                               .quota = 1,
                               .attempts = held->attempts + 1,
                               .retry_ms = world.now_ms + (1000 << AC_MIN(held->attempts, 3))};
    }
    return answer(self, error);
}

/* The parked event that stands first at or after `since`, or -1. */
static int first_parked(int topic, int lane, int64_t since) {
    int first = -1;
    for (int i = 0; i < EVENTS; i++)
        if (db->parked[i] && db->parked[i] >= since && world.script[i].topic == topic &&
            (lane == WHOLE_TOPIC || world.script[i].key == lane) &&
            (first < 0 || db->parked[i] < db->parked[first]))
            first = i;
    return first;
}

static bool release_hold(int topic, int lane, int batch) {
    hold_row *held = &db->holds[topic][lane];
    if (held->since == INT64_MAX) {
        *held = (hold_row){0};
        return false;
    }
    int next;
    int taken = 0;
    for (; (next = first_parked(topic, lane, held->since)) >= 0 && taken < held->quota; taken++) {
        assert_true(db->row_count < MAX_ROWS - EVENTS);
        db->rows[db->row_count++] =
            (event_row){.event = next, .batch = batch, .index = 1, .place = db->parked[next]};
        db->parked[next] = 0;
    }
    held->since = next < 0 ? INT64_MAX : db->parked[next];
    held->quota *= 2;
    return taken > 0;
}

static bool release_holds(int batch) {
    bool any = false;
    for (int topic = 0; topic < TOPICS; topic++) {
        const hold_row *whole = &db->holds[topic][WHOLE_TOPIC];
        bool keys_wait = whole->exists && whole->since != INT64_MAX;
        for (int lane = 0; lane <= WHOLE_TOPIC; lane++)
            if (db->holds[topic][lane].exists && db->holds[topic][lane].retry_ms <= world.now_ms &&
                (lane == WHOLE_TOPIC || !keys_wait))
                any |= release_hold(topic, lane, batch);
    }
    return any;
}

static void seal(void) {
    int batch = db->last_batch + 1;
    int index = db->done == db->last_batch && release_holds(batch);
    bool open = false;
    for (event_row *row = db->rows; row < db->rows + db->row_count && (open || index < 4); row++) {
        if (row->batch)
            continue;
        index += !open;
        *row = (event_row){.event = row->event, .batch = batch, .index = index};
        open = !world.script[row->event].ends_transaction;
    }
    assert_true(batch < MAX_ROWS);
    if (index)
        db->batch_ids[db->last_batch = batch] = ++world.next_id;
}

static void read_row(event_row *row, page *into) {
    static const char huge[HUGE_BYTES];
    const scripted_event *event = &world.script[row->event];
    const hold_row *holds = db->holds[event->topic];
    for (const hold_row *held = holds; held <= holds + WHOLE_TOPIC; held++)
        row->moved |= held->exists && held->since <= place_of(row) &&
                      (held - holds == event->key || held - holds == WHOLE_TOPIC);
    if (row->moved)
        db->parked[row->event] = place_of(row);
    into->end.last = (event_ref){row->batch, row->index, row - db->rows + 1};
    into->events[into->count++] = (outbox_event){.ref = into->end.last,
                                                 .topic = row->moved ? NULL : topic_names[event->topic],
                                                 .time_us = row->event,
                                                 .key = {"k", 1},
                                                 .payload = {huge, event->huge ? HUGE_BYTES : 1}};
}

static void read_page(const store *self, page *into) {
    event_ref from = self->after.last;
    if (!from.index) {
        if (from.batch == db->last_batch)
            seal();
        if (from.batch == db->last_batch)
            return;
        while (!db->batch_ids[++from.batch])
            continue;
    }
    into->found = into->more = true;
    into->events = ac_alloc(world.page_rows, sizeof *into->events);
    id_text(db->batch_ids[from.batch], into->end.batch_id);
    for (int index = (int)from.index; index <= 4; index++)
        for (int n = index == from.index ? (int)from.n : 0; n < db->row_count; n++) {
            event_row *row = &db->rows[n];
            if (row->batch == from.batch && row->index == index && !row->moved)
                read_row(row, into);
            if (into->count == (size_t)world.page_rows)
                return;
        }
    into->end.last = (event_ref){.batch = from.batch};
}

ac_status store_has_work(store *, const position *, bool *work, ac_error *) {
    *work = true;
    return AC_OK;
}

void store_request_page(store *self, const position *after, const position *published, int max_rows) {
    self->after = *after;
    self->published = *published;
    self->max_rows = max_rows;
}

ac_status store_receive_page(store *self, page *received, ac_error *error) {
    *received = (page){.end = self->after};
    if (step_begins() && leads(self)) {
        if (!self->published.last.index && self->published.last.batch > db->done) {
            db->done = (int)self->published.last.batch;
            db->total = self->published.total;
        }
        if (self->max_rows)
            read_page(self, received);
    }
    ac_status status = answer(self, error);
    if (status != AC_OK)
        page_clear(received);
    return status;
}
