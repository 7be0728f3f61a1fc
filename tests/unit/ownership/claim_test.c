#include "ownership/claim.h"

#include <fnmatch.h>

#include "base/text.h"
#include "unit.h"

static void random_pattern(unsigned *seed, char pattern[5]) {
    int size = unit_random(seed, 4);
    for (int i = 0; i < size; i++)
        pattern[i] = "a."[unit_random(seed, 2)];
    pattern[size] = !size || unit_random(seed, 2) ? '*' : '\0';
    pattern[size + 1] = '\0';
}

static void test_the_overlap_matches_just_the_topics_that_both_patterns_do(void **) {
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        char a[5];
        char b[5];
        random_pattern(&seed, a);
        random_pattern(&seed, b);
        const char *overlap = claim_overlap(a, b);
        for (int number = 2; number < 32; number++) { /* Every name of up to four of the two characters. */
            char topic[5] = "";
            for (int rest = number, i = 0; rest > 1; rest /= 2)
                topic[i++] = "a."[rest % 2];
            assert_int_equal(overlap && !fnmatch(overlap, topic, 0),
                             !fnmatch(a, topic, 0) && !fnmatch(b, topic, 0));
        }
    }
}

static void test_only_other_services_unexpired_claims_conflict(void **) {
    json_t *claims =
        json_pack("{s{ss s[s] si} s{ss s[s] si} s{ss s[ss] si} s{ss s[ssss] si}}", //
                  "1", "service", "us", "topics", "t.a", "expires_ms", 11,         //
                  "2", "service", "gone", "topics", "t.a", "expires_ms", 10,       //
                  "3", "service", "them", "topics", "t.a", "t", "expires_ms", 11,  //
                  "4", "service", "them", "topics", "t.a", "t.b", "t.c*", "t.d", "expires_ms", 11);
    json_t *topics = json_pack("[s]", "t.*");
    json_t *conflicts = claim_conflicts(claims, "us", topics, 10);
    assert_int_equal(json_object_size(conflicts), 1);
    assert_contains(json_string_value(json_object_get(conflicts, "them")),
                    "services \"us\" and \"them\" both claim topics \"t.a\", \"t.b\", \"t.c*\" and 1 more;");
    json_decref(conflicts);
    json_decref(topics);
    json_decref(claims);
}

static void test_later_members_are_allowed_and_odd_names_are_not(void **) {
    json_t *claim =
        claim_decode(ac_text_bytes("{\"service\":\"s\",\"topics\":[\"*\"],\"expires_ms\":1,\"new\":1}"));
    assert_non_null(claim);
    json_decref(claim);
    assert_null(claim_decode(ac_text_bytes("{\"service\":\"s\\n\",\"topics\":[],\"expires_ms\":1}")));
    assert_null(claim_decode(ac_text_bytes("{\"service\":\"s\",\"topics\":[\"*a\"],\"expires_ms\":1}")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_overlap_matches_just_the_topics_that_both_patterns_do),
        cmocka_unit_test(test_only_other_services_unexpired_claims_conflict),
        cmocka_unit_test(test_later_members_are_allowed_and_odd_names_are_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
