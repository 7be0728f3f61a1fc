#include "base/thread.h"

#include <signal.h>

#include "base/clock.h"
#include "unit.h"

enum { FOR_EVER_MS = 60000 };

static void test_a_ring_before_the_wait_ends_that_wait_only(void **) {
    ac_bell bell = AC_BELL_INIT;
    ac_bell_ring(&bell);
    int64_t start_ms = ac_now_ms();
    assert_true(ac_bell_wait(&bell, FOR_EVER_MS));
    assert_true(ac_now_ms() - start_ms < FOR_EVER_MS);
    start_ms = ac_now_ms();
    assert_true(ac_bell_wait(&bell, 20));
    assert_true(ac_now_ms() - start_ms >= 20);
}

static void *wait_for_close(void *bell) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return !ac_bell_wait(bell, FOR_EVER_MS) && sigismember(&blocked, SIGTERM) ? bell : NULL;
}

static void test_closing_wakes_every_thread_and_they_take_no_signals(void **) {
    ac_bell bell = AC_BELL_INIT;
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++)
        threads[i] = ac_thread_start("waiter", wait_for_close, &bell);
    ac_bell_close(&bell);
    for (size_t i = 0; i < 3; i++) {
        void *outcome;
        pthread_join(threads[i], &outcome);
        assert_non_null(outcome);
    }
    assert_true(ac_bell_is_closed(&bell));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_ring_before_the_wait_ends_that_wait_only),
        cmocka_unit_test(test_closing_wakes_every_thread_and_they_take_no_signals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
