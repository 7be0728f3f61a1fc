#include "client/json.h"

#include <ctype.h>
#include <string.h>

/* Each take_ function moves `*at` past what it names, or up to the fault. */

static void skip_space(const char **at) {
    while (**at == ' ' || **at == '\n' || **at == '\r' || **at == '\t')
        ++*at;
}

static bool take(const char **at, char byte) {
    bool found = **at == byte;
    *at += found;
    return found;
}

static bool take_digits(const char **at) {
    const char *start = *at;
    while (**at >= '0' && **at <= '9')
        ++*at;
    return *at > start;
}

static bool take_number(const char **at) {
    take(at, '-');
    if (!take(at, '0') && !take_digits(at))
        return false;
    if (take(at, '.') && !take_digits(at))
        return false;
    if (!take(at, 'e') && !take(at, 'E'))
        return true;
    if (!take(at, '+'))
        take(at, '-');
    return take_digits(at);
}

static bool take_escape(const char **at) {
    if (!take(at, 'u'))
        return **at && strchr("\"\\/bfnrt", **at) && take(at, **at);
    for (int i = 0; i < 4; i++, ++*at)
        if (!isxdigit((uint8_t)**at))
            return false;
    return true;
}

static bool take_string(const char **at) {
    if (!take(at, '"'))
        return false;
    while (!take(at, '"')) {
        if ((uint8_t)**at < ' ')
            return false;
        char taken = *(*at)++;
        if (taken == '\\' && !take_escape(at))
            return false;
    }
    return true;
}

static bool take_word(const char **at, const char *word) {
    bool found = strncmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static bool take_name(const char **at) {
    skip_space(at);
    if (!take_string(at))
        return false;
    skip_space(at);
    return take(at, ':');
}

static bool take_bare_value(const char **at, int *room);

static bool take_value(const char **at, int *room) {
    skip_space(at);
    if (!take_bare_value(at, room))
        return false;
    skip_space(at);
    return true;
}

/* `room` counts the levels of nesting left, and stays negative once they have run out. */
static bool take_members(const char **at, char end, int *room) {
    if (--*room < 0)
        return false;
    skip_space(at);
    if (**at != end) {
        do {
            if ((end == '}' && !take_name(at)) || !take_value(at, room))
                return false;
        } while (take(at, ','));
    }
    ++*room;
    return take(at, end);
}

static bool take_bare_value(const char **at, int *room) {
    if (take(at, '{'))
        return take_members(at, '}', room);
    if (take(at, '['))
        return take_members(at, ']', room);
    if (**at == '"')
        return take_string(at);
    if (**at == '-' || isdigit((uint8_t)**at))
        return take_number(at);
    return take_word(at, "true") || take_word(at, "false") || take_word(at, "null");
}

ac_status ac_json_check(const char *text, ac_error *error) {
    const char *at = text;
    int room = AC_JSON_MAX_DEPTH;
    if (take_value(&at, &room) && !*at)
        return AC_OK;
    if (room < 0)
        return ac_fail(error, AC_REJECT, "the JSON is nested more than %d deep", AC_JSON_MAX_DEPTH);
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        return ac_fail(error, AC_REJECT, "the JSON begins with a byte order mark");
    return ac_fail(error, AC_REJECT, "the JSON is malformed at byte %td", at - text);
}
