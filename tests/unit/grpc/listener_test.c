#include "grpc/listener.h"

#include "unit.h"

static const char *const remote[] = {
    "0.0.0.0:7410",          ":7410", "[::]:7410", "192.0.2.1:7410", "127.0.0.1.example:7410",
    "localhost.example:7410"};

static void test_tcp_off_loopback_needs_tls(void **) {
    const char *local[] = {"127.0.0.1:7410", "127.8.9.1:1", "LocalHost:65535", "[::1]:7410"};
    ac_error error;
    for (size_t i = 0; i < AC_COUNT(local); i++) {
        assert_int_equal(
            ac_grpc_listeners_check(&(ac_grpc_listeners){.address = local[i], .token.value = "t"}, &error),
            AC_OK);
        assert_int_equal(ac_grpc_listeners_check(&(ac_grpc_listeners){.address = local[i]}, &error),
                         AC_FATAL);
    }
    for (size_t i = 0; i < AC_COUNT(remote); i++) {
        ac_grpc_listeners listeners = {.address = remote[i], .token.value = "t", .prefix = "owner."};
        assert_int_equal(ac_grpc_listeners_check(&listeners, &error), AC_FATAL);
        assert_contains(error.hint, "owner.tls.cert_file");
        listeners.cert_file = listeners.key_file = "both.pem";
        assert_int_equal(ac_grpc_listeners_check(&listeners, &error), AC_OK);
    }
}

static void test_other_forms_of_address_are_refused(void **) {
    const char *malformed[] = {"7410",
                               "localhost",
                               "localhost:",
                               "localhost:0",
                               "localhost:65536",
                               "::1:7410",
                               "http://localhost:7410",
                               "[::1:7410",
                               "unix:/tmp/s"};
    for (size_t i = 0; i < AC_COUNT(malformed); i++) {
        ac_error error;
        assert_int_equal(ac_grpc_listeners_check(
                             &(ac_grpc_listeners){.address = malformed[i], .token.value = "t"}, &error),
                         AC_FATAL);
        assert_contains(error.message, "not host:port");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_tcp_off_loopback_needs_tls),
                                       cmocka_unit_test(test_other_forms_of_address_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
