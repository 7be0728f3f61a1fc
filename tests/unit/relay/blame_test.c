#include "relay/blame.h"

#include "unit.h"

static const position reached = {.last.batch = 5};
static hold holds[MAX_HOLDS];
static size_t count;

static bool judge(fault_kind kind, bool kafka_works, caution *care) {
    fault found = {kind, {5, 1, 7}, "orders", "cause"};
    return blame_assign(&(evidence){.faults = &found, .count = 1, .kafka_works = kafka_works}, NULL, &reached,
                        care, holds, &count);
}

static void test_a_record_is_blamed_only_when_it_was_sent_alone(void **) {
    caution care = {0};
    for (int strike = 0; strike < 2; strike++) {
        assert_false(care.one_by_one);
        assert_true(judge(FAULT_RECORD, true, &care));
        assert_int_equal(count, 0);
    }
    assert_true(judge(FAULT_RECORD, true, &care));
    assert_int_equal(count, 1);
    assert_false(holds->whole_topic);
    assert_int_equal(holds->event.n, 7);
}

static void test_batches_shrink_when_every_record_passes_alone(void **) {
    caution care = {0};
    judge(FAULT_SIZE, true, &care);
    judge(FAULT_SIZE, true, &care);
    assert_false(blame_relax(&care, &(position){.last = {5, 1, 7}}, 8000));
    assert_true(care.one_by_one);
    assert_true(blame_relax(&care, &reached, 8000));
    assert_false(care.one_by_one);
    assert_int_equal(care.batch_bytes, 2000);
}

static void test_an_outage_is_no_topics_fault(void **) {
    caution care = {0};
    assert_false(judge(FAULT_STALL, false, &care));
    assert_int_equal(count, 0);
    assert_true(judge(FAULT_STALL, true, &care));
    assert_true(holds->whole_topic);
}

static void test_a_refusal_is_foreseen_from_the_topics_limits(void **) {
    outbox_event keyless = {.topic = "orders"};
    assert_false(blame_foresee(&keyless, 100, 100, false, holds));
    assert_false(blame_foresee(&keyless, 101, 0, false, holds));
    assert_true(blame_foresee(&keyless, 101, 100, false, holds));
    assert_contains(holds->reason, "max.message.bytes");
    assert_true(blame_foresee(&keyless, 100, 100, true, holds));
    assert_contains(holds->reason, "compacted");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_record_is_blamed_only_when_it_was_sent_alone),
        cmocka_unit_test(test_batches_shrink_when_every_record_passes_alone),
        cmocka_unit_test(test_an_outage_is_no_topics_fault),
        cmocka_unit_test(test_a_refusal_is_foreseen_from_the_topics_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
