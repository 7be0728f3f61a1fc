#include "relay/rest.h"

#include "unit.h"

static void test_the_rest_is_short_after_few_events_and_bounded_after_many(void **) {
    assert_int_equal(rest_after_ms(&REST_INIT, false, 1, 50), 2);
    assert_int_equal(rest_after_ms(&REST_INIT, false, 60, 1), 10);
    assert_int_equal(rest_after_ms(&REST_INIT, false, 4000, 1), 20);
}

static void test_the_rest_grows_when_turned_away_and_then_shrinks(void **) {
    rest pause = REST_INIT;
    for (int refusals = 1; refusals <= 20; refusals++)
        assert_int_equal(rest_after_ms(&pause, true, 1, 25), refusals < 5 ? 3 + refusals : 8);
    for (int i = 0; i < 10000; i++)
        rest_after_ms(&pause, true, 1, 3);
    assert_int_equal(rest_after_ms(&pause, true, 1, 3), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_rest_is_short_after_few_events_and_bounded_after_many),
        cmocka_unit_test(test_the_rest_grows_when_turned_away_and_then_shrinks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
