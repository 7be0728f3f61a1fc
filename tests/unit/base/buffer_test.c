#include "base/buffer.h"

#include "unit.h"

static void test_a_buffer_holds_what_was_added_and_then_a_nul(void **) {
    unsigned seed = 1;
    static char model[1 << 16];
    for (size_t i = 0; i < sizeof model; i++)
        model[i] = (char)unit_random(&seed, 256);
    ac_buffer buffer = {0};
    for (int round = 0; round < 20; round++) {
        for (size_t size = 0, step; size + (step = unit_random(&seed, 2 << round % 12)) < sizeof model;
             size += step) {
            ac_buffer_add(&buffer, step ? model + size : NULL, step);
            assert_int_equal(buffer.size, size + step);
            assert_int_equal(buffer.data[buffer.size], '\0');
        }
        assert_memory_equal(buffer.data, model, buffer.size);
        ac_buffer_free(&buffer);
    }
}

static void test_formatted_text_of_any_length_is_appended(void **) {
    ac_buffer buffer = {0};
    ac_buffer_add_text(&buffer, "a");
    ac_buffer_printf(&buffer, "%10000d", 7);
    assert_int_equal(buffer.size, 10001);
    assert_string_equal(buffer.data + 9999, " 7");
    ac_buffer_free(&buffer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_buffer_holds_what_was_added_and_then_a_nul),
        cmocka_unit_test(test_formatted_text_of_any_length_is_appended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
