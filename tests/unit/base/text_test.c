#include "base/text.h"

#include <iconv.h>

#include "base/memory.h"
#include "unit.h"

static void test_utf8_boundaries(void **) {
    const char *good[] = {
        "", "\x7f", "\xc2\x80", "\xe0\xa0\x80", "\xed\x9f\xbf", "\xf0\x90\x80\x80", "\xf4\x8f\xbf\xbf"};
    const char *bad[] = {"\x80",         "\xc1\xbf",         "\xc2",  "\xe0\x9f\xbf",
                         "\xed\xa0\x80", "\xf4\x90\x80\x80", "a\xff", "\xf0\x8f\xbf\xbf"};
    for (size_t i = 0; i < AC_COUNT(good); i++)
        assert_true(ac_utf8_valid(good[i], strlen(good[i])));
    for (size_t i = 0; i < AC_COUNT(bad); i++)
        assert_false(ac_utf8_valid(bad[i], strlen(bad[i])));
    assert_false(ac_utf8_valid("a\0b", 3));
}

static void test_a_bad_byte_is_found_anywhere_in_plain_text(void **) {
    for (size_t at = 0; at < 20; at++) {
        for (int byte = 0; byte <= UINT8_MAX; byte++) {
            char text[] = "twenty plain letters";
            text[at] = (char)byte;
            assert_int_equal(ac_utf8_valid(text, sizeof text - 1), byte > 0 && byte < 0x80);
        }
    }
}

static void test_utf8_agrees_with_iconv_and_mending_makes_it_valid(void **) {
    static const char edges[] = "a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5";
    iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
    unsigned seed = 1;
    for (int round = 0; round < 50000; round++) {
        char text[6];
        char wide[4 * sizeof text];
        size_t size = unit_random(&seed, sizeof text + 1);
        for (size_t i = 0; i < size; i++)
            text[i] = edges[unit_random(&seed, sizeof edges - 1)];
        bool valid =
            iconv(converter, &(char *){text}, &(size_t){size}, &(char *){wide}, &(size_t){sizeof wide}) == 0;
        assert_int_equal(ac_utf8_valid(text, size), valid);
        char mended[sizeof text];
        memcpy(mended, text, size);
        ac_utf8_mend(mended, size);
        assert_true(ac_utf8_valid(mended, size));
        assert_int_equal(memcmp(mended, text, size) == 0, valid);
    }
    iconv_close(converter);
}

static void test_scrubbing_hides_credentials_in_urls(void **) {
    const ac_pair cases[] = {
        {"at \"postgresql://u:p@h/db\" now", "at \"postgresql://*@h/db\" now"},
        {"https://u:p@ss/w@h and http://t@g", "https://*@h and http://*@g"},
        {"sasl_ssl://h:9092/1: mail me@example.org", "sasl_ssl://h:9092/1: mail me@example.org"},
        {"://@ ://", "://@ ://"},
    };
    for (size_t i = 0; i < AC_COUNT(cases); i++) {
        char *text = ac_strdup(cases[i].name);
        ac_scrub(text);
        assert_string_equal(text, cases[i].value);
        free(text);
    }
}

static void test_trimming_takes_a_bom_and_white_space(void **) {
    assert_string_equal(ac_trim((char[]){"\xef\xbb\xbf \ta b\r\n"}), "a b");
    assert_string_equal(ac_trim((char[]){" \n"}), "");
}

static void test_only_whole_numbers_in_range_are_read(void **) {
    int64_t number;
    assert_true(ac_parse_int("-9223372036854775808", &number));
    assert_true(number == INT64_MIN);
    const char *bad[] = {"", "-", "1.0", "1 ", "0x1", "9223372036854775808"};
    for (size_t i = 0; i < AC_COUNT(bad); i++)
        assert_false(ac_parse_int(bad[i], &number));
}

static void test_null_bytes_differ_from_empty_ones(void **) {
    assert_true(ac_bytes_equal(ac_text_bytes(NULL), (ac_bytes){0}));
    assert_false(ac_bytes_equal(ac_text_bytes(NULL), ac_text_bytes("")));
    assert_false(ac_bytes_equal((ac_bytes){"a\0b", 3}, (ac_bytes){"a\0c", 3}));
}

static void test_hex(void **) {
    char hex[7];
    ac_hex("\x00\x9a\xff", 3, hex);
    assert_string_equal(hex, "009aff");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_utf8_boundaries),
        cmocka_unit_test(test_a_bad_byte_is_found_anywhere_in_plain_text),
        cmocka_unit_test(test_utf8_agrees_with_iconv_and_mending_makes_it_valid),
        cmocka_unit_test(test_scrubbing_hides_credentials_in_urls),
        cmocka_unit_test(test_trimming_takes_a_bom_and_white_space),
        cmocka_unit_test(test_only_whole_numbers_in_range_are_read),
        cmocka_unit_test(test_null_bytes_differ_from_empty_ones),
        cmocka_unit_test(test_hex),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
