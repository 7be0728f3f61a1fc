#include "oauth/token.h"

#include "base/text.h"
#include "unit.h"

static void test_a_tokens_life_is_read_in_any_form_and_bounded(void **) {
    const struct {
        const char *stated;
        int64_t life_ms;
    } cases[] = {{"300", 300000}, {"\"300\"", 300000}, {"1.5", 1000},
                 {"null", 60000}, {"-1", 60000},       {"1e300", 86400000}};
    for (size_t i = 0; i < AC_COUNT(cases); i++) {
        char *body = ac_format("{\"access_token\": \"t\", \"expires_in\": %s}", cases[i].stated);
        char *token;
        int64_t life_ms;
        assert_int_equal(oauth_read_answer(200, ac_text_bytes(body), &token, &life_ms, &(ac_error){0}),
                         AC_OK);
        assert_string_equal(token, "t");
        assert_int_equal(life_ms, cases[i].life_ms);
        free(token);
        free(body);
    }
}

static void test_failures_quote_only_a_plain_error_code(void **) {
    const struct {
        int status;
        const char *body, *message;
    } cases[] = {{400, "{\"error\": \"invalid_scope\"}", "it answered 400 invalid_scope"},
                 {401, "{\"error\": \"no client with secret 123\"}", "it answered 401"},
                 {200, "<html>", "its answer has no access_token"}};
    for (size_t i = 0; i < AC_COUNT(cases); i++) {
        char *token;
        ac_error error;
        assert_int_equal(
            oauth_read_answer(cases[i].status, ac_text_bytes(cases[i].body), &token, &(int64_t){0}, &error),
            AC_RETRY);
        assert_string_equal(error.message, cases[i].message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_tokens_life_is_read_in_any_form_and_bounded),
        cmocka_unit_test(test_failures_quote_only_a_plain_error_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
