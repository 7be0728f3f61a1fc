/* Runs seeded scenarios, each again and again with one mishap at each of its steps in turn. */
#include <stdio.h>

#include "unit.h"
#include "world.h"

static char scenario[96];

#define CHECK(condition, what, event)                                                                        \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            fail_msg("%s: event %d %s", scenario, event, what);                                              \
    } while (0)

static bool share_key(int a, int b) {
    return world.script[a].topic == world.script[b].topic && world.script[a].key == world.script[b].key;
}

static bool must_wait(int event) {
    bool behind_huge = false;
    for (int earlier = 0; earlier <= event; earlier++)
        behind_huge |= world.script[earlier].huge && share_key(earlier, event) && world.db.committed[earlier];
    return !world.healed &&
           (world.script[event].topic == 2 || (world.script[event].topic == 1 && behind_huge));
}

static void check_log(bool may_repeat) {
    bool seen[EVENTS] = {0};
    for (int i = 0; i < world.kafka.log_count; i++) {
        int event = world.kafka.log[i];
        CHECK(may_repeat || !seen[event], "was repeated", event);
        for (int earlier = 0; earlier < event; earlier++)
            CHECK(seen[earlier] || !share_key(earlier, event) || !world.db.committed[earlier], "overtook one",
                  event);
        seen[event] = true;
    }
    for (int event = 0; event < EVENTS; event++)
        CHECK(seen[event] || !world.db.committed[event] || must_wait(event), "is missing", event);
}

/* A sidecar without mishaps, for long enough that what waits goes out, whatever the last one left behind. */
static void settle(void) {
    int steps = world.steps;
    int mishap_step = world.mishap_step;
    const position *mark = &world.kafka.mark.at;
    bool rewound =
        world.kafka.has_cursor && world.db.batch_ids[mark->last.batch] != id_number(mark->batch_id);
    world.mishap_step = 0;
    while (world.written < EVENTS)
        world_write();
    world_run_sidecar(30000);
    if (rewound != world.db.rewind_reported && (rewound || world.what != REWIND))
        fail_msg("%s: a rewind was %s", scenario, rewound ? "not reported" : "reported wrongly");
    world.steps = steps;
    world.mishap_step = mishap_step;
}

/* First while Kafka refuses some events, then once it has healed. Returns the number of steps. */
static int play(unsigned seed, int delivery, mishap what, int step) {
    (void)snprintf(scenario, sizeof scenario, "seed %u, delivery %d, mishap %d at step %d", seed, delivery,
                   what, step);
    world_reset(seed, delivery);
    world.what = what;
    world.mishap_step = step;
    for (int phase = 0; phase < 2; phase++) {
        world_run_sidecar(10000);
        settle();
        check_log(delivery == DELIVERY_AT_LEAST_ONCE || what == REWIND);
        world.healed = true;
    }
    return world.steps;
}

static void play_all(int delivery, unsigned seeds) {
    int runs = 0;
    for (unsigned seed = 1; seed <= seeds; seed++)
        for (int step = play(seed, delivery, 0, 0); step > 0; step--)
            for (mishap what = 0; what < MISHAP_COUNT; what++, runs++)
                play(seed, delivery, what, step);
    print_message("%d runs\n", runs);
    assert_true(runs > 1000);
}

static void test_exactly_once_survives_a_mishap_at_every_step(void **seeds) {
    play_all(DELIVERY_EXACTLY_ONCE, *(unsigned *)*seeds);
}

static void test_at_least_once_survives_a_mishap_at_every_step(void **seeds) {
    play_all(DELIVERY_AT_LEAST_ONCE, *(unsigned *)*seeds);
}

/* Takes the number of seeds. */
int main(int count, char **arguments) {
    unsigned seeds = count > 1 ? (unsigned)strtoul(arguments[1], NULL, 10) : 6;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(test_exactly_once_survives_a_mishap_at_every_step, &seeds),
        cmocka_unit_test_prestate(test_at_least_once_survives_a_mishap_at_every_step, &seeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
