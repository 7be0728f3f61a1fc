#include "grpc/gate.h"

#include "unit.h"

enum { CALLS = 1000 };

static ac_grpc_ticket tickets[CALLS];

static ac_grpc_call *call_of(size_t place) {
    return (ac_grpc_call *)&tickets[place];
}

static ac_grpc_gate crowded_gate(void) {
    ac_grpc_gate gate = {0};
    for (size_t i = 0; i < CALLS; i++)
        ac_grpc_gate_join(&gate, &tickets[i], call_of(i));
    return gate;
}

static void test_few_are_read_at_once_and_in_order(void **) {
    ac_grpc_gate gate = crowded_gate();
    int64_t wake_ms = INT64_MAX;
    for (size_t i = 0; i < CALLS; i++) {
        if (i >= AC_GRPC_GATE_TURNS) {
            assert_null(ac_grpc_gate_next(&gate, (int64_t)i, &wake_ms));
            ac_grpc_gate_leave(&gate, &tickets[i - AC_GRPC_GATE_TURNS]);
        }
        assert_ptr_equal(ac_grpc_gate_next(&gate, (int64_t)i, &wake_ms), call_of(i));
    }
    wake_ms = INT64_MAX;
    assert_null(ac_grpc_gate_next(&gate, CALLS, &wake_ms));
    assert_int_equal(wake_ms, INT64_MAX);
}

static void test_a_thousand_stalled_calls_hold_up_the_last_for_under_two_seconds(void **) {
    ac_grpc_gate gate = crowded_gate();
    int64_t now_ms = 0;
    for (size_t started = 0; started < CALLS && now_ms < 2000;) {
        int64_t wake_ms = INT64_MAX;
        if (ac_grpc_gate_next(&gate, now_ms, &wake_ms))
            started++;
        else
            now_ms = wake_ms;
    }
    assert_null(gate.waiting);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_few_are_read_at_once_and_in_order),
        cmocka_unit_test(test_a_thousand_stalled_calls_hold_up_the_last_for_under_two_seconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
