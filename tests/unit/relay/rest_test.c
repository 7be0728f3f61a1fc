#include "relay/rest.h"

#include "unit.h"

static void test_a_few_events_need_no_rest_and_many_get_a_bounded_one(void **state) {
    (void)state;
    assert_int_equal(rest_after_ms(&(rest){0}, false, 1, 50), 0);
    assert_int_equal(rest_after_ms(&(rest){0}, false, 60, 1), 10);
    assert_int_equal(rest_after_ms(&(rest){0}, false, 4000, 1), 20);
}

static void test_the_rest_grows_when_turned_away_and_then_shrinks(void **state) {
    (void)state;
    rest pause = {0};
    for (int refusals = 1; refusals <= 20; refusals++)
        assert_int_equal(rest_after_ms(&pause, true, 1, 25), refusals < 8 ? refusals : 8);
    for (int i = 0; i < 2000; i++)
        rest_after_ms(&pause, true, 1, 3);
    assert_int_equal(rest_after_ms(&pause, true, 1, 3), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_few_events_need_no_rest_and_many_get_a_bounded_one),
        cmocka_unit_test(test_the_rest_grows_when_turned_away_and_then_shrinks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
