#include "operate/filter.h"

#include "operate/json.h"
#include "unit.h"

static json_t *present(const char *payload_hex, bool truncated) {
    json_t *answer = json_pack("{s[{ss? sb}]}", "events", "payload_hex", payload_hex, "truncated", truncated);
    present_events(answer);
    json_t *event = json_incref(json_array_get(json_at(answer, "events"), 0));
    json_decref(answer);
    return event;
}

static void test_only_text_is_shown_as_text(void **) {
    static const struct {
        const char *hex;
        bool truncated;
        const char *text;
    } cases[] = {{"", false, ""},           {"61c3a9", false, "a\xc3\xa9"}, {"61c3", true, "a"},
                 {"61f09f98", true, "a"},   {"61c3", false, NULL},          {"610062", false, NULL},
                 {"ff61616161", true, NULL}};
    for (size_t i = 0; i < AC_COUNT(cases); i++) {
        json_t *event = present(cases[i].hex, cases[i].truncated);
        assert_string_equal(json_shown_at(event, cases[i].text ? "payload" : "payload_hex"),
                            cases[i].text ? cases[i].text : cases[i].hex);
        assert_null(json_object_get(event, cases[i].text ? "payload_hex" : "payload"));
        json_decref(event);
    }
}

static void test_a_tombstone_differs_from_an_empty_payload(void **) {
    json_t *event = present(NULL, false);
    assert_true(json_is_null(json_object_get(event, "payload")));
    json_decref(event);
}

static void test_a_filter_that_is_not_utf8_is_refused_and_never_widened(void **) {
    const char *id = "\xff";
    const event_filter filters[] = {{.key = "\xff"}, {.ids = {&id, 1}}};
    for (size_t i = 0; i < AC_COUNT(filters); i++) {
        char *text;
        ac_error error;
        assert_int_equal(filter_write(&filters[i], &text, &error), AC_REJECT);
        assert_null(text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_text_is_shown_as_text),
        cmocka_unit_test(test_a_tombstone_differs_from_an_empty_payload),
        cmocka_unit_test(test_a_filter_that_is_not_utf8_is_refused_and_never_widened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
