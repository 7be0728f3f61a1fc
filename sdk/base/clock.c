#include "base/clock.h"

#include <limits.h>
#include <string.h>
#include <time.h>

static int64_t read_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t ac_now_us(void) {
    return read_us(CLOCK_MONOTONIC);
}

int64_t ac_now_ms(void) {
    return ac_now_us() / 1000;
}

int ac_left_ms(int64_t deadline_ms) {
    int64_t left = deadline_ms - ac_now_ms();
    return left < 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left;
}

int64_t ac_wall_us(void) {
    return read_us(CLOCK_REALTIME);
}

void ac_format_time(int64_t wall_us, char text[AC_TIME_SIZE]) {
    /* Every published event needs this, and neighbours nearly always share their second. */
    static thread_local time_t last_second = -1;
    static thread_local char last_text[AC_TIME_SIZE];
    time_t second = wall_us / 1000000;
    if (second != last_second) {
        struct tm parts;
        (void)strftime(last_text, sizeof last_text, "%Y-%m-%dT%H:%M:%S.000000Z", gmtime_r(&second, &parts));
        last_second = second;
    }
    memcpy(text, last_text, AC_TIME_SIZE);
    char *digit = text + AC_TIME_SIZE - 3;
    for (int64_t fraction = wall_us % 1000000; fraction > 0; fraction /= 10)
        *digit-- = (char)('0' + fraction % 10);
}
