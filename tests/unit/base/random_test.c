#include "base/random.h"

#include <limits.h>

#include "base/memory.h"
#include "unit.h"

static void test_backoff_doubles_to_its_cap_less_up_to_half(void **) {
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        int failures = 1 + unit_random(&seed, 30);
        int64_t first_ms = 1 + unit_random(&seed, 5000);
        int64_t cap_ms = 1 + unit_random(&seed, 10000000);
        int64_t full_ms = AC_MIN(first_ms << (failures - 1), cap_ms);
        assert_in_range(ac_backoff_ms(failures, first_ms, cap_ms), full_ms - full_ms / 2, full_ms);
    }
    assert_in_range(ac_backoff_ms(INT_MAX, 1, 100000000000000), 50000000000000, 100000000000000);
}

static void test_ids_are_hex_and_differ(void **) {
    char ids[2][65];
    ac_random_hex(32, ids[0]);
    ac_random_hex(32, ids[1]);
    assert_int_equal(strspn(ids[0], "0123456789abcdef"), 64);
    assert_string_not_equal(ids[0], ids[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_backoff_doubles_to_its_cap_less_up_to_half),
        cmocka_unit_test(test_ids_are_hex_and_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
