#include "unit.h"

#include "consumer/events.h"
#include "consumer/hosted.h"
#include "consumer/policy.h"

static const ac_consumer_options usual = {.max_attempts = 8, .backoff_ms = 1000, .max_backoff_ms = 20000};

static void test_backoff_doubles_with_jitter_until_the_attempts_are_used(void **) {
    ac_item *item = unit_item("k", 0);
    for (int attempt = 1; attempt < usual.max_attempts; attempt++) {
        ac_policy_fail(&usual, item, AC_TRY_AGAIN);
        int64_t full_ms = AC_MIN(1000 << (attempt - 1), 20000);
        assert_int_equal(item->fate, AC_FATE_WAITING);
        assert_in_range(item->delay_ms, full_ms / 2, full_ms);
    }
    ac_policy_fail(&usual, item, AC_TRY_AGAIN);
    assert_int_equal(item->fate, AC_FATE_DEAD);
    ac_item_free(item);
}

static void test_a_handler_may_choose_the_delay_or_give_up(void **) {
    ac_item *item = unit_item("k", 0);
    ac_item_begin_attempt(item, NULL);
    ac_policy_fail(&usual, item, ac_try_again(item->event, 90000, " busy\xff\n"));
    assert_int_equal(item->delay_ms, 90000);
    assert_string_equal(item->attempt.reason, "busy?");
    ac_policy_fail(&usual, item, ac_give_up(item->event, NULL));
    assert_int_equal(item->fate, AC_FATE_DEAD);
    assert_non_null(item->attempt.reason);
    ac_item_free(item);
}

/* Loads the event, counts an attempt and crashes, until it is dead. */
static void test_c3_crashes_use_up_attempts_but_only_a_lone_one_kills(void **) {
    for (int most = 1; most <= 6; most++) {
        ac_consumer_options options = usual;
        options.max_attempts = most;
        int attempts = 0;
        int interruptions = 0;
        bool crashed = false;
        bool was_alone = false;
        for (ac_fate fate = AC_FATE_OPEN; fate != AC_FATE_DEAD;) {
            ac_item *item = unit_item("k", 0);
            item->attempts = attempts;
            item->interruptions = interruptions;
            ac_policy_resume(&options, item, false, crashed);
            fate = item->fate;
            crashed = fate == AC_FATE_OPEN;
            was_alone = crashed ? item->alone : was_alone;
            attempts = item->attempts + crashed;
            interruptions = item->interruptions;
            ac_item_free(item);
            assert_in_range(attempts, 1, AC_MAX(most, 2));
        }
        assert_true(was_alone);
        assert_int_equal(attempts, AC_MAX(most, 2));
    }
}

static void test_each_answer_of_the_check_has_its_fate(void **) {
    const struct {
        ac_answer answer;
        ac_fate fates[3]; /* On absent: retry, deliver, skip. */
        bool uses_attempt;
    } cases[] = {
        {{.presence = AC_PRESENT, .matches = true}, {AC_FATE_OPEN, AC_FATE_OPEN, AC_FATE_OPEN}, false},
        {{.presence = AC_PRESENT},
         {AC_FATE_SKIPPED_STATE, AC_FATE_SKIPPED_STATE, AC_FATE_SKIPPED_STATE},
         false},
        {{.presence = AC_NOT_YET}, {AC_FATE_WAITING, AC_FATE_WAITING, AC_FATE_WAITING}, false},
        {{.presence = AC_ABSENT}, {AC_FATE_WAITING, AC_FATE_OPEN, AC_FATE_SKIPPED_ABSENT}, true},
        {{.presence = AC_UNKNOWN}, {AC_FATE_WAITING, AC_FATE_OPEN, AC_FATE_WAITING}, true},
    };
    for (size_t i = 0; i < AC_COUNT(cases); i++) {
        for (ac_on_absent on_absent = AC_ON_ABSENT_RETRY; on_absent <= AC_ON_ABSENT_SKIP; on_absent++) {
            ac_consumer_options options = usual;
            options.check.on_absent = on_absent;
            ac_item *item = unit_item("k", 0);
            ac_policy_answer(&options, item, &cases[i].answer);
            assert_int_equal(item->fate, cases[i].fates[on_absent]);
            assert_int_equal(item->attempts, cases[i].uses_attempt && item->fate == AC_FATE_WAITING);
            ac_item_free(item);
        }
    }
}

static void test_only_quick_calls_that_get_along_share_a_transaction(void **) {
    ac_pace quick = {0};
    ac_pace slow = {0};
    assert_int_equal(ac_pace_share(&quick, 64, 0), 1);
    ac_pace_measure(&quick, 10, 1000, 1000);
    ac_pace_measure(&slow, 1, 50000, 1000);
    assert_int_equal(ac_pace_share(&quick, 64, 0), 64);
    assert_int_equal(ac_pace_share(&slow, 64, 0), 1);
    ac_pace_conflict(&quick, 3, 0);
    assert_int_equal(ac_pace_share(&quick, 64, 0), 1);
    assert_int_equal(ac_pace_share(&quick, 64, 600000), 64);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_backoff_doubles_with_jitter_until_the_attempts_are_used),
        cmocka_unit_test(test_a_handler_may_choose_the_delay_or_give_up),
        cmocka_unit_test(test_c3_crashes_use_up_attempts_but_only_a_lone_one_kills),
        cmocka_unit_test(test_each_answer_of_the_check_has_its_fate),
        cmocka_unit_test(test_only_quick_calls_that_get_along_share_a_transaction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
