#include "trace/options.h"

#include "unit.h"

#define ENDPOINT "OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318"

static setting_store store;
static trace_options options;

/* Variables are separated by spaces. */
static bool read_with(const char *variables) {
    clearenv();
    setting_store_free(&store);
    char *rest = setting_store_keep(&store, ac_strdup(variables));
    for (char *value; (value = strsep(&rest, " "));) {
        const char *name = strsep(&value, "=");
        setenv(name, value, 1);
    }
    return trace_options_read(&store, "orders", &options);
}

static void test_tracing_is_off_unless_asked_for_and_possible(void **) {
    assert_false(read_with("OTEL_SERVICE_NAME=x OTEL_EXPORTER_OTLP_ENDPOINT="));
    assert_false(read_with(ENDPOINT " OTEL_SDK_DISABLED=TRUE"));
    assert_false(read_with(ENDPOINT " OTEL_TRACES_EXPORTER=none"));
    assert_false(read_with(ENDPOINT " OTEL_EXPORTER_OTLP_PROTOCOL=grpc"));
    assert_false(read_with("OTEL_EXPORTER_OTLP_ENDPOINT=collector:4317"));
}

static void test_the_path_is_added_to_the_general_endpoint_only(void **) {
    assert_true(read_with(ENDPOINT "/base/"));
    assert_string_equal(options.url, "http://collector:4318/base/v1/traces");
    assert_true(read_with(ENDPOINT " OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=https://other"));
    assert_string_equal(options.url, "https://other");
    assert_true(read_with("OTEL_TRACES_EXPORTER=otlp"));
    assert_string_equal(options.url, "http://localhost:4318/v1/traces");
}

static void test_bad_values_give_way_to_defaults(void **) {
    assert_true(read_with(ENDPOINT
                          " OTEL_BSP_MAX_QUEUE_SIZE=10 OTEL_BSP_SCHEDULE_DELAY=1s"
                          " OTEL_TRACES_SAMPLER=TraceIdRatio OTEL_TRACES_SAMPLER_ARG=nan"
                          " OTEL_EXPORTER_OTLP_HEADERS=a=b%0d%0aX:y OTEL_RESOURCE_ATTRIBUTES=a=1,b=%"));
    assert_int_equal(options.batch_size, 10);
    assert_int_equal(options.delay_ms, 5000);
    assert_true(!options.sampler.follows_parent && options.sampler.ratio == 1);
    assert_int_equal(options.headers.count, 1);
    assert_int_equal(options.resource.count, 1);
    assert_string_equal(options.resource.items[0].value, "orders");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tracing_is_off_unless_asked_for_and_possible),
        cmocka_unit_test(test_the_path_is_added_to_the_general_endpoint_only),
        cmocka_unit_test(test_bad_values_give_way_to_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
