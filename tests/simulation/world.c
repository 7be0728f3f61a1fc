#include "world.h"

#include <stdio.h>

#include "relay/election.h"
#include "unit.h"

struct world world;
const char *const topic_names[TOPICS] = {"0", "1", "2"};

void id_text(int id, char text[RELAY_ID_SIZE]) {
    (void)snprintf(text, RELAY_ID_SIZE, "%016x", id);
}

int id_number(const char *text) {
    return (int)strtol(text, NULL, 16);
}

void world_reset(unsigned seed, int delivery) {
    memset(&world, 0, sizeof world);
    world.settings = (config){.source = "s", .delivery = delivery, .lease_ms = 3000, .idle_poll_ms = 4000};
    for (int i = 0; i < EVENTS; i++) {
        scripted_event *event = &world.script[i];
        event->topic = unit_random(&seed, TOPICS);
        event->key = unit_random(&seed, KEYS);
        event->huge = unit_random(&seed, 6) == 0;
        event->ends_transaction = i == EVENTS - 1 || unit_random(&seed, 3) > 0;
    }
    world.page_rows = 2 + unit_random(&seed, 6);
    world.limits_readable = unit_random(&seed, 2);
    world.trouble = unit_random(&seed, TROUBLE_COUNT);
    world.seed = seed;
    world.now_ms = 1;
    world.db.batch_ids[0] = ++world.next_id;
    world.backup = world.db;
}

void world_write(void) {
    for (bool ended = false; world.written < EVENTS && !ended; world.written++) {
        world.db.rows[world.db.row_count++] = (event_row){.event = world.written};
        world.db.committed[world.written] = true;
        ended = world.script[world.written].ends_transaction;
    }
}

void world_run_sidecar(int64_t life_ms) {
    process *outer = world.running;
    process *self = ac_alloc(1, sizeof *self);
    *self = (process){.shared = {.settings = &world.settings, .committed = AC_BELL_INIT},
                      .stop_ms = world.now_ms + life_ms};
    world.running = self;
    election_run(&self->shared, (presence *)self);
    for (int i = 0; i <= world.db.last_term; i++)
        if (world.db.terms[i].holder == self)
            world.db.terms[i].holder = NULL;
    free(self);
    world.running = outer;
    if (world.rewind_due) {
        world.db = world.backup;
        world.rewind_due = false;
        for (int i = 0; i <= world.db.last_term; i++)
            world.db.terms[i].holder = NULL;
    }
}

static void die(void) {
    world.running->dead = true;
    ac_bell_close(&world.running->shared.committed);
}

bool step_begins(void) {
    world.now_ms += unit_random(&world.seed, 60);
    if (unit_random(&world.seed, 5) == 0)
        world_write();
    if (world.running->dead)
        return false;
    if (++world.steps == world.mishap_step - 12)
        world.backup = world.db;
    if (world.steps != world.mishap_step)
        return true;
    if (world.what == FREEZE) {
        /* Another sidecar takes over meanwhile, and may still be in mid-transaction when this one wakes. */
        world.mishap_step += 1 + unit_random(&world.seed, 120);
        world.what = CRASH_AFTER;
        world_run_sidecar(12000);
        return true;
    }
    world.rewind_due = world.what == REWIND;
    if (world.what == CRASH_BEFORE || world.what == REWIND)
        die();
    return world.what == CRASH_AFTER || world.what == ERROR_AFTER;
}

ac_status step_ends(ac_error *error) {
    bool struck = world.steps == world.mishap_step;
    if (struck && world.what == CRASH_AFTER)
        die();
    if (struck)
        world.mishap_step = 0;
    return struck || world.running->dead ? ac_fail(error, AC_RETRY, "no answer") : AC_OK;
}
