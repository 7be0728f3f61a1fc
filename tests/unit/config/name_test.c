#include <stdio.h>

#include "config/config.h"
#include "config/value.h"
#include "unit.h"

/* Two rows with one spelling would leave the second out of reach. */
static void assert_reachable(const setting_group *group) { // NOLINT(misc-no-recursion)
    void *target = ac_alloc(1, group->struct_size);
    for (const setting *row = group->settings; row < group->settings + group->count; row++) {
        char name[SETTING_NAME_SIZE];
        assert_ptr_equal(setting_find(group, target, row->key).row, row);
        setting_flag(row, name);
        assert_ptr_equal(setting_find(group, target, name + strlen("--")).row, row);
        setting_variable(row, name);
        assert_ptr_equal(setting_find(group, target, name + strlen("AFTERCOMMIT_")).row, row);
        (void)snprintf(name, sizeof name, "%s_file", row->key);
        setting_slot as_file = setting_find(group, target, name);
        assert_int_equal(as_file.row == row && as_file.is_file, row->kind == SETTING_SECRET);
        if (row->group)
            assert_reachable(row->group);
    }
    free(target);
}

static void test_every_setting_has_three_spellings_of_its_own(void **) {
    assert_reachable(&config_group);
}

static void test_a_dropped_letter_leads_back_to_the_key(void **) {
    unsigned seed = 1;
    for (const setting *row = config_group.settings; row < config_group.settings + config_group.count;
         row++) {
        char typo[SETTING_NAME_SIZE];
        char close[SETTING_NAME_SIZE];
        int at = unit_random(&seed, (int)strlen(row->key));
        (void)snprintf(typo, sizeof typo, "%.*s%s", at, row->key, row->key + at + 1);
        assert_true(setting_suggest(&config_group, typo, close));
        assert_string_equal(close, row->key);
    }
}

static void test_suggestions_know_parts_of_keys_and_file_forms(void **) {
    char close[SETTING_NAME_SIZE];
    assert_true(setting_suggest(&config_group, "BROKERS", close));
    assert_string_equal(close, "kafka.brokers");
    assert_true(setting_suggest(&config_group, "DATABASE_PASWORD_FILE", close));
    assert_string_equal(close, "database.password_file");
    assert_false(setting_suggest(&config_group, "zzzzzzzz", close));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_setting_has_three_spellings_of_its_own),
        cmocka_unit_test(test_a_dropped_letter_leads_back_to_the_key),
        cmocka_unit_test(test_suggestions_know_parts_of_keys_and_file_forms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
