#include "unit.h"

#include "check/plan.h"

static void test_names_stay_names(void **) {
    ac_entity entity = {.table = " crm . Or\"der ",
                        .columns = "a , b",
                        .when = {(ac_pair[]){{"b", "1"}, {"c\"; --", "1"}}, 2}};
    ac_check_plan *plan;
    ac_error error;
    assert_int_equal(ac_check_plan_new(&entity, &plan, &error), AC_OK);
    assert_contains(
        plan->sql.data,
        "t.\"a\"::text as c0, t.\"b\"::text as c1, t.\"c\"\"; --\"::text as c2 from \"crm\".\"Or\"\"der\" t");
    ac_check_plan_free(plan);
}

static void test_a_malformed_entity_is_refused(void **) {
    const ac_entity entities[] = {
        {.name = "order"},
        {.table = "crm."},
        {.table = "t", .id_columns = ""},
        {.table = "t", .columns = "a,,b"},
        {.table = "a_name_that_postgresql_would_silently_cut_after_sixty_three_bytes"},
    };
    for (size_t i = 0; i < AC_COUNT(entities); i++) {
        ac_check_plan *plan;
        ac_error error;
        assert_int_equal(ac_check_plan_new(&entities[i], &plan, &error), AC_FATAL);
    }
}

static void test_a_composite_id_has_one_string_or_integer_per_column(void **) {
    ac_check_plan *plan;
    ac_error error;
    assert_int_equal(ac_check_plan_new(&(ac_entity){.table = "t", .id_columns = "a,b"}, &plan, &error),
                     AC_OK);
    const char *ids[] = {"[\"\\\\\\\"\", -9007199254740993]",
                         "",
                         "1",
                         "[1]",
                         "[1,2,3]",
                         "[1,null]",
                         "[1,2.5]",
                         "[1,[2]]",
                         "[1,\"\\u0000\"]"};
    for (size_t i = 0; i < AC_COUNT(ids); i++) {
        ac_buffer arrays[2] = {0};
        assert_int_equal(ac_check_plan_ids(plan, &(ac_lookup){ids[i], NULL}, 1, arrays, &error),
                         i ? AC_REJECT : AC_OK);
        if (i == 0) {
            assert_string_equal(arrays[0].data, "{\"\\\\\\\"\"}");
            assert_string_equal(arrays[1].data, "{\"-9007199254740993\"}");
        }
        ac_buffer_free(&arrays[0]);
        ac_buffer_free(&arrays[1]);
    }
    ac_check_plan_free(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_stay_names),
        cmocka_unit_test(test_a_malformed_entity_is_refused),
        cmocka_unit_test(test_a_composite_id_has_one_string_or_integer_per_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
