#include "trace/context.h"

#include "base/memory.h"
#include "base/text.h"
#include "unit.h"

#define IDS "-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-"

static trace_context random_context(unsigned *seed) {
    trace_context context = {.sampled = unit_random(seed, 2)};
    for (size_t i = 0; i < sizeof context.trace_id; i++)
        context.trace_id[i] = (uint8_t)unit_random(seed, 256);
    for (size_t i = 0; i < sizeof context.span_id; i++)
        context.span_id[i] = (uint8_t)unit_random(seed, 256);
    return context;
}

static void test_a_formatted_context_reads_back(void **) {
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        trace_context written = random_context(&seed);
        trace_context read;
        char text[TRACEPARENT_SIZE];
        trace_context_format(&written, text);
        assert_true(trace_context_parse(ac_text_bytes(text), &read));
        assert_memory_equal(&read, &written, sizeof read);
    }
}

static void test_headers_are_judged_as_the_standard_says(void **) {
    trace_context context;
    assert_true(trace_context_parse(ac_text_bytes("cc" IDS "03-later"), &context));
    assert_true(context.sampled);
    const char *bad[] = {NULL,
                         "00" IDS "0",
                         "00" IDS "01-later",
                         "cc" IDS "01later",
                         "ff" IDS "01",
                         "00" IDS "0A",
                         "00-00000000000000000000000000000000-b7ad6b7169203331-01",
                         "00-0af7651916cd43dd8448eb211c80319c-0000000000000000-01",
                         "00-0af7651916cd43dd8448eb211c80319c_b7ad6b7169203331-01"};
    for (size_t i = 0; i < AC_COUNT(bad); i++)
        assert_false(trace_context_parse(ac_text_bytes(bad[i]), &context));
}

static void test_sampling_follows_the_parent_or_else_the_ratio(void **) {
    unsigned seed = 1;
    int sampled = 0;
    for (int round = 0; round < 10000; round++) {
        trace_context context = random_context(&seed);
        assert_int_equal(trace_sample((trace_sampler){true, 0.25}, &context, true), context.sampled);
        assert_true(trace_sample((trace_sampler){false, 1}, &context, true));
        assert_false(trace_sample((trace_sampler){false, 0}, &context, true));
        sampled += trace_sample((trace_sampler){true, 0.25}, &context, false);
    }
    assert_in_range(sampled, 2300, 2700);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_formatted_context_reads_back),
        cmocka_unit_test(test_headers_are_judged_as_the_standard_says),
        cmocka_unit_test(test_sampling_follows_the_parent_or_else_the_ratio),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
