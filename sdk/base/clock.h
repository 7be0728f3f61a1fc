/* Time. Deadlines are readings of ac_now_ms(), which never steps. */
#pragma once

#include <stdint.h>

int64_t ac_now_us(void);
int64_t ac_now_ms(void);
/* Milliseconds left, never negative, in the form that poll() and librdkafka take. */
int ac_left_ms(int64_t deadline_ms);

/* Microseconds since 1970. For people; no order may depend on it. */
int64_t ac_wall_us(void);

#define AC_TIME_SIZE sizeof "2000-01-01T00:00:00.000000Z"
/* Writes RFC 3339, in UTC, for the years 1970 to 9999. */
void ac_format_time(int64_t wall_us, char text[AC_TIME_SIZE]);
