#include "unit.h"

#include "check/answer.h"
#include "check/wire.h"
#include "grpc/message.h"

static const ac_pair row[] = {{"status", "created"}, {"note", NULL}, {"region", ""}};

static bool matches(const ac_pair *when, size_t count) {
    ac_answer answer = ac_answer_present((ac_pairs){row, AC_COUNT(row)}, (ac_pairs){when, count});
    bool result = answer.matches;
    ac_answer_clear(&answer);
    return result;
}

static void test_only_a_reached_token_makes_a_missing_row_absent(void **) {
    assert_int_equal(ac_presence_of(AC_TOKEN_REACHED, false), AC_ABSENT);
    assert_int_equal(ac_presence_of(AC_TOKEN_FOREIGN, false), AC_UNKNOWN);
    assert_int_equal(ac_presence_of(AC_TOKEN_AHEAD, false), AC_NOT_YET);
    assert_int_equal(ac_presence_of(AC_TOKEN_AHEAD, true), AC_NOT_YET);
    assert_int_equal(ac_presence_of(AC_TOKEN_FOREIGN, true), AC_PRESENT);
}

static void test_every_column_needs_one_of_its_values(void **) {
    assert_true(matches(NULL, 0));
    assert_true(matches((ac_pair[]){{"status", "new"}, {"region", ""}, {"status", "created"}}, 3));
    assert_false(matches((ac_pair[]){{"status", "created"}, {"region", "created"}}, 2));
    assert_false(matches((ac_pair[]){{"note", ""}}, 1));
}

static void test_an_answer_survives_the_wire_and_a_new_presence_is_unknown(void **) {
    ac_answer sent =
        ac_answer_present((ac_pairs){row, AC_COUNT(row)}, (ac_pairs){&(ac_pair){"status", "x"}, 1});
    Aftercommit__V1__Answer *wire = ac_answer_to_wire(&sent);
    ac_answer received = ac_answer_from_wire(wire);
    assert_false(received.matches);
    assert_string_equal(ac_answer_column(&received, "region"), "");
    assert_null(ac_answer_column(&received, "note"));
    wire->presence = 99;
    assert_int_equal(ac_answer_from_wire(wire).presence, AC_UNKNOWN);
    ac_message_free(wire);
    ac_answer_clear(&received);
    ac_answer_clear(&sent);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_reached_token_makes_a_missing_row_absent),
        cmocka_unit_test(test_every_column_needs_one_of_its_values),
        cmocka_unit_test(test_an_answer_survives_the_wire_and_a_new_presence_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
