#include "base/random.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

void ac_random_hex(size_t size, char *hex) {
    uint8_t bytes[32];
    arc4random_buf(bytes, size);
    ac_hex(bytes, size, hex);
}

int64_t ac_backoff_ms(int failures, int64_t first_ms, int64_t cap_ms) {
    int64_t pause = first_ms;
    for (int i = 1; i < AC_MIN(failures, 64) && pause < cap_ms; i++)
        pause *= 2;
    pause = AC_MIN(pause, cap_ms);
    return pause - arc4random_uniform((uint32_t)AC_MIN(pause / 2 + 1, UINT32_MAX));
}
