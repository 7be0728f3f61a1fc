#include "relay/cursor.h"

#include "base/text.h"
#include "unit.h"

static position random_position(unsigned *seed) {
    int index = unit_random(seed, 3);
    return (position){.last = {unit_random(seed, 3), index, index ? unit_random(seed, 3) : 0},
                      .batch_id = "0123456789abcdef",
                      .total = unit_random(seed, 1000000)};
}

static void test_a_cursor_reads_back_as_written(void **) {
    unsigned seed = 1;
    for (int i = 0; i < 200; i++) {
        cursor written = {"00000000000000aa", "00000000000000bb", unit_random(&seed, 99),
                          random_position(&seed), unit_random(&seed, 2)};
        cursor read;
        char *text = cursor_encode(&written);
        assert_true(cursor_decode(ac_text_bytes(text), &read));
        char *again = cursor_encode(&read);
        assert_string_equal(again, text);
        assert_false(cursor_decode((ac_bytes){text, unit_random(&seed, (int)strlen(text))}, &read));
        free(text);
        free(again);
    }
}

static void test_the_stored_format_opens_with_later_members(void **) {
    cursor read;
    assert_true(cursor_decode(
        ac_text_bytes("{\"outbox\":\"00000000000000aa\",\"term\":\"00000000000000bb\",\"beat\":1,"
                      "\"batch\":2,\"batch_id\":\"00000000000000cc\",\"index\":3,\"n\":4,"
                      "\"total\":5,\"later\":[]}"),
        &read));
    assert_string_equal(read.at.batch_id, "00000000000000cc");
    assert_memory_equal(&read.at.last, (&(event_ref){2, 3, 4}), sizeof(event_ref));
    assert_false(cursor_decode((ac_bytes){0}, &read));
}

static void test_positions_are_in_one_order_with_a_whole_batch_last(void **) {
    unsigned seed = 2;
    for (int i = 0; i < 2000; i++) {
        position pair[] = {random_position(&seed), random_position(&seed)};
        int64_t ranks[2];
        for (int j = 0; j < 2; j++)
            ranks[j] = pair[j].last.batch * 100 +
                       (pair[j].last.index ? pair[j].last.index * 10 + pair[j].last.n : 99);
        assert_int_equal(position_is_after(&pair[0], &pair[1]), ranks[0] > ranks[1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_cursor_reads_back_as_written),
        cmocka_unit_test(test_the_stored_format_opens_with_later_members),
        cmocka_unit_test(test_positions_are_in_one_order_with_a_whole_batch_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
