#include "base/error.h"

#include "base/log.h"
#include "base/text.h"
#include "unit.h"

static void test_wrapping_keeps_the_status_and_the_hint(void **) {
    ac_error error;
    ac_fail(&error, AC_RETRY, "cause %d", 1);
    ac_hint(&error, "remedy");
    assert_int_equal(ac_wrap(&error, "action"), AC_RETRY);
    assert_string_equal(error.message, "action: cause 1");
    assert_string_equal(error.hint, "remedy");
}

static void test_a_new_failure_may_quote_the_old_and_clears_the_rest(void **) {
    ac_error error = {.sqlstate = "23505", .message = "old", .hint = "old"};
    ac_fail(&error, AC_FATAL, "new, after %s", error.message);
    assert_string_equal(error.message, "new, after old");
    assert_string_equal(error.hint, "");
    assert_string_equal(error.sqlstate, "");
}

static void test_a_cut_message_is_still_utf8(void **) {
    ac_error error;
    for (int padding = 0; padding < (int)sizeof error.message; padding++) {
        ac_fail(&error, AC_FATAL, "%*s\xf0\x9f\x98\x80", padding, "");
        ac_hint(&error, "%s", error.message);
        ac_wrap(&error, "%s", error.hint);
        assert_true(ac_utf8_valid(error.message, strlen(error.message)));
        assert_true(ac_utf8_valid(error.hint, strlen(error.hint)));
    }
}

static void keep_message(ac_log_level level, const char *message, const char *hint, void *context) {
    (void)level, (void)hint;
    ac_hint(context, "%s", message);
}

static void test_errors_and_logs_hide_a_urls_password(void **) {
    ac_error error;
    ac_fail(&error, AC_FATAL, "bad %s", "postgresql://u:secret@h");
    assert_string_equal(error.message, "bad postgresql://*@h");
    ac_set_logger(keep_message, AC_LOG_INFO, &error);
    ac_log(AC_LOG_INFO, "at %s", "https://u:secret@h");
    ac_log(AC_LOG_DEBUG, "below the level");
    ac_set_logger(NULL, AC_LOG_INFO, NULL);
    assert_string_equal(error.hint, "at https://*@h");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_wrapping_keeps_the_status_and_the_hint),
        cmocka_unit_test(test_a_new_failure_may_quote_the_old_and_clears_the_rest),
        cmocka_unit_test(test_a_cut_message_is_still_utf8),
        cmocka_unit_test(test_errors_and_logs_hide_a_urls_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
