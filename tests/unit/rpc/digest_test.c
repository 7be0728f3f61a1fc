#include "rpc/digest.h"

#include "base/text.h"
#include "unit.h"

/* Stored digests outlive upgrades. This one is SHA-256 of 32 zero bytes and each part's kind, size and bytes.
 */
static void test_the_stored_form_does_not_change(void **) {
    Aftercommit__V1__Statement statement = AFTERCOMMIT__V1__STATEMENT__INIT;
    statement.sql = "select 1";
    Aftercommit__V1__Event event = AFTERCOMMIT__V1__EVENT__INIT;
    event.topic = "t";
    const work order = {(Aftercommit__V1__Statement *[]){&statement},
                        1,
                        (Aftercommit__V1__Event *[]){&event},
                        1,
                        (char *[]){"x"},
                        1};
    digest made = digest_work((digest){0}, &order);
    char hex[2 * sizeof made + 1];
    ac_hex(&made, sizeof made, hex);
    assert_string_equal(hex, "5b85db1ddbc398a30aee773e1ef5722debbd37206569dca01a0875be0fbe5174");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_stored_form_does_not_change)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
