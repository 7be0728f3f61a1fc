#include <stdio.h>

#include "base/buffer.h"
#include "config/sample.h"

static ac_status assign(const char *name, const char *text) {
    start_over();
    return setting_assign(&store, setting_find(&sample_group, &values, name), text, &error);
}

static void assert_refused(const char *name, const char *text, const char *complaint) {
    assert_int_equal(assign(name, text), AC_FATAL);
    assert_contains(error.message, complaint);
}

static void test_durations_and_sizes_in_every_unit(void **) {
    const struct {
        const char *key, *unit;
        int64_t factor;
    } units[] = {{"wait", "ms", 1},
                 {"wait", "S", 1000},
                 {"wait", " m", 60000},
                 {"wait", "h", 3600000},
                 {"wait", "d", 86400000},
                 {"max_size", "", 1},
                 {"max_size", "kb", 1000},
                 {"max_size", "KiB", 1024},
                 {"max_size", " MB", 1000000},
                 {"max_size", "MiB", 1 << 20},
                 {"max_size", "GB", 1000000000},
                 {"max_size", "GiB", 1 << 30}};
    unsigned seed = 1;
    for (int round = 0; round < 10000; round++) {
        int pick = unit_random(&seed, AC_COUNT(units));
        int tenths = unit_random(&seed, 10000);
        char text[32];
        (void)snprintf(text, sizeof text, " %d.%d%s\n", tenths / 10, tenths % 10, units[pick].unit);
        assert_int_equal(assign(units[pick].key, text), AC_OK);
        assert_int_equal(*units[pick].key == 'w' ? values.wait_ms : values.size,
                         tenths * units[pick].factor / 10);
    }
}

static void test_ambiguous_numbers_are_refused(void **) {
    const char *durations[] = {"", "5", "-1s", "1,5s", "1e3s", "0x10s", "1h30m", "s", ".s", "1.2.3s", "infs"};
    for (size_t i = 0; i < AC_COUNT(durations); i++)
        assert_refused("wait", durations[i], "is not a duration");
    assert_refused("count", "1.0", "is not a whole number");
    assert_refused("max_size", "1M", "is not a size");
    assert_int_equal(assign("wait", "0"), AC_OK);
    assert_int_equal(values.wait_ms, 0);
}

static void test_limits_are_inclusive_and_named(void **) {
    assert_int_equal(assign("count", "1"), AC_OK);
    assert_int_equal(assign("count", "100"), AC_OK);
    assert_refused("count", "0", "below the minimum of 1");
    assert_refused("count", "101", "above the maximum of 100");
    assert_refused("wait", "99999999999999999999999d", "above the maximum");
}

static void test_flags_and_choices_in_any_case(void **) {
    const char *words[] = {"FALSE", "True", "no", "Yes", "off", "ON", "0", "1"};
    for (size_t i = 0; i < AC_COUNT(words); i++) {
        assert_int_equal(assign("enabled", words[i]), AC_OK);
        assert_int_equal(values.enabled, i % 2);
    }
    assert_refused("enabled", "maybe", "neither true nor false");
    assert_int_equal(assign("mode", "Slower"), AC_OK);
    assert_int_equal(values.mode, 1);
    assert_refused("mode", "slowe", "is not one of slow|slower");
}

static void test_a_list_replaces_its_default(void **) {
    assert_int_equal(assign("topics", " a, b\r\nc,,"), AC_OK);
    assert_int_equal(values.topics.count, 3);
    assert_string_equal(values.topics.items[1], "b");
}

static void test_pairs_keep_any_value(void **) {
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        char wanted[9] = "";
        ac_buffer text = {0};
        ac_buffer_add_text(&text, "a = ");
        for (size_t i = 0; i < sizeof wanted - 2; i++) {
            wanted[i] = "x;=\\,"[unit_random(&seed, 5)];
            ac_buffer_printf(&text, wanted[i] == ';' ? "\\%c" : "%c", wanted[i]);
        }
        wanted[sizeof wanted - 2] = 'x';
        ac_buffer_add_text(&text, "x;\r\nb=;");
        assert_int_equal(assign("properties", text.data), AC_OK);
        assert_int_equal(values.properties.count, 2);
        assert_string_equal(values.properties.items[0].name, "a");
        assert_string_equal(values.properties.items[0].value, wanted);
        ac_buffer_free(&text);
    }
    assert_refused("properties", "password=x;hidden", "name=value");
    assert_null(strstr(error.message, "hidden"));
}

static void test_too_many_elements_are_refused(void **) {
    ac_buffer text = {0};
    for (int i = 0; i < SETTING_MAX_ELEMENTS; i++)
        ac_buffer_printf(&text, "%d,", i);
    assert_int_equal(assign("topics", text.data), AC_OK);
    assert_string_equal(values.topics.items[SETTING_MAX_ELEMENTS - 1], "999");
    ac_buffer_add_text(&text, "more");
    assert_refused("topics", text.data, "more than 1000 elements");
    ac_buffer_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_durations_and_sizes_in_every_unit),
        cmocka_unit_test(test_ambiguous_numbers_are_refused),
        cmocka_unit_test(test_limits_are_inclusive_and_named),
        cmocka_unit_test(test_flags_and_choices_in_any_case),
        cmocka_unit_test(test_a_list_replaces_its_default),
        cmocka_unit_test(test_pairs_keep_any_value),
        cmocka_unit_test(test_too_many_elements_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
