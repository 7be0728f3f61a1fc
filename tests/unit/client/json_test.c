#include "client/json.h"

#include <jansson.h>

#include "base/buffer.h"
#include "unit.h"

static void test_agrees_with_jansson(void **) {
    const char *pieces[] = {
        "{",    "}", "[", "]", ",", ":",  "\"",   "\"k\":", "\"v\"", "\\", "\\n", "\\u00e9",
        "\\u0", "0", "1", "-", ".", "e+", "true", "nul",    "null",  " ",  "\n",  "é"};
    unsigned seed = 1;
    int valid = 0;
    for (int round = 0; round < 200000; round++) {
        ac_buffer text = {0};
        for (int count = 1 + unit_random(&seed, 6); count > 0; count--)
            ac_buffer_add_text(&text, pieces[unit_random(&seed, AC_COUNT(pieces))]);
        ac_error error;
        json_t *parsed = json_loads(text.data, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        if ((ac_json_check(text.data, &error) == AC_OK) != (parsed != NULL))
            fail_msg("disagreed about %s", text.data);
        valid += parsed != NULL;
        json_decref(parsed);
        ac_buffer_free(&text);
    }
    assert_true(valid > 1000);
}

static void test_nesting_is_limited(void **) {
    for (size_t depth = AC_JSON_MAX_DEPTH; depth <= AC_JSON_MAX_DEPTH + 1; depth++) {
        char *text = ac_alloc(2 * depth + 1, 1);
        memset(text, '[', depth);
        memset(text + depth, ']', depth);
        ac_error error;
        assert_int_equal(ac_json_check(text, &error) == AC_OK, depth == AC_JSON_MAX_DEPTH);
        free(text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_agrees_with_jansson),
                                       cmocka_unit_test(test_nesting_is_limited)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
