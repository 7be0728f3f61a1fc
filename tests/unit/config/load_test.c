#include "config/load.h"

#include <sys/mman.h>
#include <unistd.h>

#include "unit.h"

static setting_store store;
static config settings;
static ac_error error;
static command_line line;
static char *arguments[16];

static void split(const char *text, char **words) {
    char *rest = setting_store_keep(&store, ac_strdup(text));
    for (char *word; (word = strsep(&rest, " "));)
        if (*word)
            *words++ = word;
    *words = NULL;
}

/* Variables and flags are separated by spaces. */
static ac_status load(const char *yaml, const char *variables, const char *flags) {
    setting_store_free(&store);
    int file = memfd_create("config", 0);
    assert_int_equal(write(file, yaml, strlen(yaml)), strlen(yaml));
    char *environment[16];
    split(setting_store_keep(&store, ac_format("AFTERCOMMIT_CONFIG=/proc/self/fd/%d %s", file, variables)),
          environment);
    split(flags, arguments);
    static const setting_group no_options = {0};
    line = (command_line){.group = &no_options};
    ac_status status = config_load(&store, arguments, environment, &settings, &line, &error);
    close(file);
    return status;
}

static void test_flags_beat_variables_which_beat_the_file_which_beats_defaults(void **) {
    for (int given = 0; given < 8; given++) {
        assert_int_equal(load(given & 1 ? "relay: {lease: 4s}" : "",
                              given & 2 ? "AFTERCOMMIT_RELAY_LEASE=5s" : "",
                              given & 4 ? "--relay-lease 6s" : ""),
                         AC_OK);
        assert_int_equal(settings.lease_ms, given & 4 ? 6000 : given & 2 ? 5000 : given & 1 ? 4000 : 3000);
    }
}

static void test_either_form_of_a_secret_replaces_the_other(void **) {
    assert_int_equal(load("database.password_file: f", "AFTERCOMMIT_DATABASE_PASSWORD=p", ""), AC_OK);
    assert_string_equal(settings.database_password.value, "p");
    assert_null(settings.database_password.file);
    assert_int_equal(load("", "AFTERCOMMIT_DATABASE_PASSWORD=p AFTERCOMMIT_DATABASE_PASSWORD_FILE=f", ""),
                     AC_FATAL);
    assert_contains(error.message, "another variable sets");
}

static void test_properties_add_up_across_layers(void **) {
    assert_int_equal(
        load("kafka.properties: {a: 1}", "AFTERCOMMIT_KAFKA_PROPERTIES=b=2", "--kafka-properties a=3"),
        AC_OK);
    assert_int_equal(settings.kafka_properties.count, 3);
    assert_string_equal(settings.kafka_properties.items[2].value, "3");
}

static void test_secrets_are_read_and_then_wiped_from_the_arguments(void **) {
    assert_int_equal(load("", "", "--kafka-password abc --database-url=abc --database-password-file f"),
                     AC_OK);
    assert_string_equal(settings.kafka_password.value, "abc");
    assert_string_equal(arguments[1], "xxx");
    assert_string_equal(arguments[2], "--database-url=xxx");
    assert_string_equal(arguments[4], "f");
}

static void test_words_and_foreign_variables_are_left_alone(void **) {
    assert_int_equal(load("source: s", "AFTERCOMMIT_SERVICE_HOST=h AFTERCOMMIT_PORT=tcp AFTERCOMMIT_SOURCE=",
                          "a - -- --b"),
                     AC_OK);
    assert_string_equal(settings.source, "s");
    assert_int_equal(line.words.count, 3);
    assert_string_equal(line.words.items[2], "--b");
}

static void test_a_file_cannot_name_another(void **) {
    assert_int_equal(load("config: other.yaml", "", ""), AC_FATAL);
    assert_contains(error.message, "cannot name another");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_flags_beat_variables_which_beat_the_file_which_beats_defaults),
        cmocka_unit_test(test_either_form_of_a_secret_replaces_the_other),
        cmocka_unit_test(test_properties_add_up_across_layers),
        cmocka_unit_test(test_secrets_are_read_and_then_wiped_from_the_arguments),
        cmocka_unit_test(test_words_and_foreign_variables_are_left_alone),
        cmocka_unit_test(test_a_file_cannot_name_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
