#include "inbox/base64.h"

#include <string.h>

/* OpenSSL's decoder knows one alphabet and insists on padding. */
static int value_of(char digit) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_";
    const char *found = strchr(digits, digit);
    int value = found ? (int)(found - digits) : -1;
    return value >= 64 ? value - 2 : value;
}

bool base64_decode(const char *text, ac_buffer *decoded) {
    size_t size = strcspn(text, "=");
    if (size % 4 == 1 || text[size + strspn(text + size, "=")] != '\0')
        return false;
    unsigned bits = 0;
    int count = 0;
    for (size_t i = 0; i < size; i++) {
        int value = value_of(text[i]);
        if (value < 0)
            return false;
        bits = bits << 6 | (unsigned)value;
        count += 6;
        if (count >= 8) {
            count -= 8;
            ac_buffer_add(decoded, &(unsigned char){(unsigned char)(bits >> count)}, 1);
        }
    }
    return true;
}
