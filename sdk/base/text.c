#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

ac_bytes ac_text_bytes(const char *text) {
    return (ac_bytes){text, text ? strlen(text) : 0};
}

ac_bytes ac_text_or_null(const char *text) {
    return ac_text_bytes(text && *text ? text : NULL);
}

bool ac_bytes_equal(ac_bytes a, ac_bytes b) {
    if (!a.data || !b.data)
        return a.data == b.data;
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* The length of the character at `at`, or 0 if it is malformed, overlong, a surrogate or NUL. */
static size_t character_size(const uint8_t *at, size_t left) {
    if (at[0] < 0x80)
        return at[0] != 0;
    size_t size = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    if (at[0] < 0xc2 || at[0] > 0xf4 || size > left)
        return 0;
    uint32_t point = at[0] & (0xffU >> (size + 1));
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3f);
    }
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    return point >= lowest[size] && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff) ? size : 0;
}

/* Whether the next eight bytes are all ASCII other than NUL. Taking 1 from a NUL sets its top bit. */
static bool is_plain_word(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return !((word | (word - 0x0101010101010101)) & 0x8080808080808080);
}

static size_t valid_prefix(const uint8_t *bytes, size_t size) {
    size_t at = 0;
    for (size_t step = 1; step && at < size; at += step) {
        size_t left = size - at;
        step = left >= sizeof(uint64_t) && is_plain_word(bytes + at) ? sizeof(uint64_t)
                                                                     : character_size(bytes + at, left);
    }
    return at;
}

bool ac_utf8_valid(const void *data, size_t size) {
    return valid_prefix(data, size) == size;
}

void ac_utf8_mend(char *text, size_t size) {
    for (size_t at = 0; (at += valid_prefix((uint8_t *)text + at, size - at)) < size;)
        text[at] = '?';
}

void ac_scrub(char *text) {
    for (char *at = text; (at = strstr(at, "://"));) {
        at += strlen("://");
        size_t size = strcspn(at, " \n");
        char *host = memrchr(at, '@', size);
        if (host && host > at) {
            *at = '*';
            memmove(at + 1, host, strlen(host) + 1);
            size -= host - at - 1;
        }
        at += size;
    }
    ac_utf8_mend(text, strlen(text));
}

char *ac_trim(char *text) {
    const char *start = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
    while (isspace((unsigned char)*start))
        start++;
    size_t size = strlen(start);
    while (size && isspace((unsigned char)start[size - 1]))
        size--;
    memmove(text, start, size);
    text[size] = '\0';
    return text;
}

bool ac_parse_int(const char *text, int64_t *number) {
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return errno == 0 && end != text && *end == '\0';
}

bool ac_has_shape(ac_bytes text, const char *shape) {
    const uint8_t *bytes = text.data;
    for (size_t i = 0; shape[i]; i++)
        if (i == text.size || (shape[i] == 'x' ? !isxdigit(bytes[i]) : bytes[i] != (uint8_t)shape[i]))
            return false;
    return true;
}

void ac_hex(const void *data, size_t size, char *hex) {
    for (const uint8_t *byte = data; size--; byte++) {
        *hex++ = "0123456789abcdef"[*byte >> 4];
        *hex++ = "0123456789abcdef"[*byte & 15];
    }
    *hex = '\0';
}
