#include "config/yaml.h"

#include "base/buffer.h"
#include "base/text.h"
#include "config/sample.h"

static ac_status read_bytes(ac_bytes text) {
    start_over();
    return settings_from_yaml(&store, &sample_group, &values, "f", text, &error);
}

static void assert_read(const char *text) {
    if (read_bytes(ac_text_bytes(text)) != AC_OK)
        fail_msg("%s", error.message);
}

static void assert_refused(const char *text, const char *complaint) {
    assert_int_equal(read_bytes(ac_text_bytes(text)), AC_FATAL);
    assert_contains(error.message, complaint);
}

static void test_keys_may_be_nested_or_dotted_and_files_saved_any_way(void **) {
    const char *texts[] = {"server:\n  hosts: a,b\n", "server.hosts: [a, b]",
                           "{\"Server\": {\"HOSTS\": \"a,b\"}}",
                           "\xef\xbb\xbf---\r\nserver:\r\n  hosts: a,b \r\n"};
    for (size_t i = 0; i < AC_COUNT(texts); i++) {
        assert_read(texts[i]);
        assert_string_equal(values.hosts, "a,b");
    }
    assert_int_equal(read_bytes((ac_bytes){"\xff\xfe"
                                           "c\0o\0u\0n\0t\0:\0 \0"
                                           "7\0",
                                           18}),
                     AC_OK);
    assert_int_equal(values.count, 7);
}

static void test_nothing_and_null_leave_the_defaults(void **) {
    const char *texts[] = {"", "# nothing\n", "wait:\n", "wait: ~\nserver:\n"};
    for (size_t i = 0; i < AC_COUNT(texts); i++) {
        assert_read(texts[i]);
        assert_int_equal(values.wait_ms, 3000);
    }
}

static void test_items_have_their_own_defaults_and_may_merge(void **) {
    assert_read("hooks:\n"
                "  a: &base {url: x, retry: {attempts: 5, backoff: 2s}}\n"
                "  b: {<<: *base, retry: {attempts: 7}}\n"
                "  c: {url: y}\n");
    const sample_item *items = values.hooks.items;
    assert_int_equal(values.hooks.count, 3);
    assert_string_equal(items[1].name, "b");
    assert_string_equal(items[1].url, "x");
    assert_int_equal(items[1].attempts, 7);
    assert_int_equal(items[1].backoff_ms, 2000);
    assert_int_equal(items[2].attempts, 3);
}

static void test_errors_name_their_line(void **) {
    assert_refused("count: 1\n\nwait: soon\n", "f:3: wait: \"soon\" is not a duration");
    assert_refused("server.hosts: a\nserver:\n  hosts: b\n", "f:3: \"server.hosts\" is given twice");
    assert_refused("server: {password: a, password_file: b}", "given twice");
    assert_refused("hooks:\n  a:\n    retry.attempts: 1\n", "f:2: hooks: \"a\" needs the key \"url\"");
    assert_refused("hooks:\n  a: {url: x}\n  a: {url: x}\n", "f:3: hooks: \"a\" is given twice");
    assert_refused("count: [1]", "expected a single value");
    assert_refused("count: 1\n---\ncount: 2\n", "f:2: a second document");
    assert_refused("count: 1\n# caf\xe9\n", "f:2: not valid YAML");
    assert_contains(error.hint, "UTF-8");
    assert_refused("server:\n\thosts: a\n", "f:2: not valid YAML");
    assert_contains(error.hint, "not tabs");
    assert_refused("mode:\xc2\xa0slow\ncount: 1\n", "not valid YAML");
    assert_contains(error.hint, "no-break spaces");
    assert_refused("```yaml\ncount: 1\n```\n", "f:1: not valid YAML");
    assert_contains(error.hint, "remove the lines");
}

static void test_unknown_keys_and_sections_get_a_suggestion(void **) {
    assert_refused("server:\n  host: a\n", "f:2: unknown key \"server.host\"");
    assert_contains(error.hint, "\"server.hosts\"");
    assert_refused("sever:\n  hosts: a\n", "f:1: unknown key \"sever\"");
    assert_contains(error.hint, "\"server.hosts\"");
    assert_refused("hooks: {a: {uri: x}}", "unknown key \"uri\"");
    assert_contains(error.hint, "\"url\"");
}

static void assert_repeats_refused(const char *head, const char *format, int count, const char *tail,
                                   const char *complaint) {
    ac_buffer text = {0};
    ac_buffer_add_text(&text, head);
    for (int i = 0; i < count; i++)
        ac_buffer_printf(&text, format, i);
    ac_buffer_add_text(&text, tail);
    assert_refused(text.data, complaint);
    ac_buffer_free(&text);
}

static void test_files_that_would_take_long_are_refused(void **) {
    assert_repeats_refused("count: ", "[", 500000, "", "nested more than 16 deep");
    assert_repeats_refused("topics: [", "&a%d x,", 80000, "]", "more than 1000 anchors");
    assert_refused("&self {<<: *self}", "merged more than 16 deep");
    assert_refused(
        "<<: [&a {count: 1}, &b {<<: [*a,*a,*a,*a,*a,*a,*a,*a]}, &c {<<: [*b,*b,*b,*b,*b,*b,*b,*b]},"
        " &d {<<: [*c,*c,*c,*c,*c,*c,*c,*c]}, &e {<<: [*d,*d,*d,*d,*d,*d,*d,*d]},"
        " &f {<<: [*e,*e,*e,*e,*e,*e,*e,*e]}, {<<: [*f,*f,*f,*f,*f,*f,*f,*f]}]",
        "expand to more than 8 MiB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_keys_may_be_nested_or_dotted_and_files_saved_any_way),
        cmocka_unit_test(test_nothing_and_null_leave_the_defaults),
        cmocka_unit_test(test_items_have_their_own_defaults_and_may_merge),
        cmocka_unit_test(test_errors_name_their_line),
        cmocka_unit_test(test_unknown_keys_and_sections_get_a_suggestion),
        cmocka_unit_test(test_files_that_would_take_long_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
