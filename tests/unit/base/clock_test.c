#include "base/clock.h"

#include <limits.h>
#include <time.h>

#include "unit.h"

static void test_formatted_times_read_back(void **) {
    unsigned seed = 1;
    char text[AC_TIME_SIZE];
    ac_format_time(0, text);
    assert_string_equal(text, "1970-01-01T00:00:00.000000Z");
    for (int64_t round = 0, second = 0; round < 20000; round++) {
        if (unit_random(&seed, 2)) /* Otherwise the second is the cached one. */
            second = (int64_t)unit_random(&seed, 2900000) * 86400 + unit_random(&seed, 86400);
        int fraction = unit_random(&seed, 1000000) >> unit_random(&seed, 20);
        ac_format_time(second * 1000000 + fraction, text);
        struct tm parts = {0};
        const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S.", &parts);
        assert_int_equal(timegm(&parts), second);
        assert_int_equal(strtol(rest, NULL, 10), fraction);
        assert_string_equal(rest + 6, "Z");
    }
}

static void test_time_left_fits_an_int_and_is_never_negative(void **) {
    assert_int_equal(ac_left_ms(ac_now_ms() - 1), 0);
    assert_int_equal(ac_left_ms(INT64_MAX), INT_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_formatted_times_read_back),
        cmocka_unit_test(test_time_left_fits_an_int_and_is_never_negative),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
