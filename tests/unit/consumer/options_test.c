#include "unit.h"

#include "consumer/events.h"
#include "consumer/options.h"

#define VALID .name = "n", .database.url.value = "dbname=x", .kafka.brokers = "b"

static void assert_refused(ac_consumer_options options, const char *cause) {
    ac_consumer *consumer;
    ac_error error;
    assert_int_equal(ac_consumer_new(&options, &consumer, &error), AC_FATAL);
    assert_null(consumer);
    assert_contains(error.message, cause);
}

static void test_bad_options_are_refused_with_their_name(void **) {
    assert_refused((ac_consumer_options){0}, "name is required");
    assert_refused((ac_consumer_options){.name = "n"}, "database.url");
    assert_refused((ac_consumer_options){VALID, .topics = " , "}, "topics is required");
    assert_refused((ac_consumer_options){VALID, .topics = "^orders.*"}, "not a topic's name");
    assert_refused((ac_consumer_options){VALID, .topics = "t", .types = "*.created"}, "* can only come last");
    assert_refused((ac_consumer_options){VALID, .topics = "t", .workers = -1}, "workers is -1");
    assert_refused((ac_consumer_options){VALID, .topics = "t", .check.id_from = "header:"}, "id_from");
    assert_refused((ac_consumer_options){VALID, .topics = "t", .check.on_absent = AC_ON_ABSENT_SKIP},
                   "check.entity");
    assert_refused((ac_consumer_options){VALID, .topics = "t"}, "handler");
}

static void test_lists_may_have_spaces_and_repeats(void **) {
    ac_plan plan;
    ac_error error;
    ac_consumer_options options = {VALID, .topics = " a, b ,a,\r\n", .types = "order.* ,refund"};
    assert_int_equal(ac_plan_init(&plan, &options, &error), AC_OK);
    assert_int_equal(plan.topics.count, 2);
    assert_string_equal(plan.topics.at[1], "b");
    assert_true(ac_plan_wants_type(&plan, "order.created") && ac_plan_wants_type(&plan, "refund"));
    assert_false(ac_plan_wants_type(&plan, "order") || ac_plan_wants_type(&plan, "refunded") ||
                 ac_plan_wants_type(&plan, NULL));
    ac_plan_free(&plan);
}

static const char *row_id(const char *from, const ac_event *event) {
    const char *id = ac_plan_row_id(&(ac_plan){.options.check.id_from = from}, event);
    return id ? id : "(none)";
}

static void test_the_row_id_comes_from_where_it_is_told(void **) {
    ac_event *full = unit_event("k", 0, UNIT_HEADERS("ce_subject", "s", "order", "h"));
    ac_event *bare = unit_event("k", 0, UNIT_HEADERS("order", "\xff"));
    assert_string_equal(row_id(NULL, full), "s");
    assert_string_equal(row_id(NULL, bare), "k");
    assert_string_equal(row_id("key", full), "k");
    assert_string_equal(row_id("subject", bare), "(none)");
    assert_string_equal(row_id("header:order", full), "h");
    assert_string_equal(row_id("header:order", bare), "(none)");
    ac_event_free(full);
    ac_event_free(bare);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bad_options_are_refused_with_their_name),
        cmocka_unit_test(test_lists_may_have_spaces_and_repeats),
        cmocka_unit_test(test_the_row_id_comes_from_where_it_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
