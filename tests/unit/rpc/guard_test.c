#include "rpc/guard.h"

#include "base/buffer.h"
#include "unit.h"

static bool allows(const char *sql) {
    ac_error error;
    return guard_check(sql, &error) == AC_OK;
}

static void test_only_the_first_word_decides(void **) {
    const char *allowed[] = {"select 'commit'",
                             "Insert/**/into t values (1);",
                             "((select 1)) union select 2",
                             "with commit as (select 1) table commit",
                             "set local lock_timeout = 5",
                             "SET LOCAL \"app\".x TO 1",
                             "set constraints all immediate"};
    const char *refused[] = {"",
                             ";",
                             "; select 1",
                             "commit",
                             "end",
                             "start transaction",
                             "selectx",
                             "select$ 1",
                             "selecté",
                             "/* select 1",
                             "prepare transaction 'x'",
                             "set role x",
                             "set session x = 1",
                             "set local = 1",
                             "set local to 1",
                             "set local.x = 1",
                             "set local . x = 1",
                             "set local from current",
                             "set transaction read only",
                             "reset all",
                             "\"select\""};
    for (size_t i = 0; i < AC_COUNT(allowed); i++)
        if (!allows(allowed[i]))
            fail_msg("refused: %s", allowed[i]);
    for (size_t i = 0; i < AC_COUNT(refused); i++)
        if (allows(refused[i]))
            fail_msg("allowed: %s", refused[i]);
}

static void test_comments_neither_hide_nor_stand_in_for_the_command(void **) {
    const char *fillers[] = {" ",
                             "\r\n",
                             "\f",
                             "-- select\n",
                             "-- commit /*\r",
                             "/* select */",
                             "/*/ commit */",
                             "/* /* */ select */",
                             "/* -- */",
                             "/***/"};
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        ac_buffer sql = {0};
        for (int count = unit_random(&seed, 6); count > 0; count--)
            ac_buffer_add_text(&sql, fillers[unit_random(&seed, AC_COUNT(fillers))]);
        ac_buffer_add_text(&sql, round % 2 ? "select 1" : "commit");
        assert_int_equal(allows(sql.data), round % 2);
        ac_buffer_free(&sql);
    }
}

static void test_rows_are_ruled_out_only_when_certain(void **) {
    assert_false(guard_may_return_rows("/* select */ insert into t select 1"));
    assert_true(guard_may_return_rows("update t set a = 1 RETURNING a"));
    assert_true(guard_may_return_rows("call p(null)"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_the_first_word_decides),
        cmocka_unit_test(test_comments_neither_hide_nor_stand_in_for_the_command),
        cmocka_unit_test(test_rows_are_ruled_out_only_when_certain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
