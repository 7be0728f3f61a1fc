#include "operate/filter.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "operate/json.h"

#define FIELD(name) {#name, offsetof(event_filter, name)}
static const struct {
    const char *name;
    size_t offset;
} text_fields[] = {FIELD(key),   FIELD(key_hex), FIELD(subject),     FIELD(type),
                   FIELD(topic), FIELD(since),   FIELD(until),       FIELD(state),
                   FIELD(error), FIELD(ref),     FIELD(subscription)};

static const char *text_of(const event_filter *filter, size_t field) {
    return *(const char *const *)((const char *)filter + text_fields[field].offset);
}

bool filter_is_empty(const event_filter *filter) {
    for (size_t i = 0; i < AC_COUNT(text_fields); i++)
        if (text_of(filter, i))
            return false;
    return !filter->ids.count;
}

ac_status filter_write(const event_filter *filter, char **text, ac_error *error) {
    *text = NULL;
    if (filter->key && filter->key_hex)
        return ac_fail(error, AC_REJECT, "give the key as text or in hex, not both");
    json_t *object = json_object();
    int failed = filter->relay ? json_object_set_new(object, "relay", json_true()) : 0;
    for (size_t i = 0; i < AC_COUNT(text_fields); i++)
        if (text_of(filter, i))
            failed |= json_object_set_new(object, text_fields[i].name, json_string(text_of(filter, i)));
    if (filter->ids.count)
        failed |= json_object_set_new(object, "ids", json_texts(filter->ids.items, filter->ids.count));
    if (!failed)
        *text = json_write(object, false);
    json_decref(object);
    if (!failed)
        return AC_OK;
    ac_fail(error, AC_REJECT, "the filter is not UTF-8");
    return ac_hint(error, "a binary key goes in --key-hex");
}

static bool is_field(const char *name, const json_t *value) {
    if (json_is_boolean(value))
        return strcmp(name, "relay") == 0 || strcmp(name, "all") == 0 || strcmp(name, "dry_run") == 0;
    bool known = strcmp(name, "id") == 0;
    for (size_t i = 0; i < AC_COUNT(text_fields); i++)
        known |= strcmp(name, text_fields[i].name) == 0;
    return known && json_is_string(value);
}

ac_status filter_check_fields(json_t *fields, ac_error *error) {
    if (!json_is_object(fields))
        return ac_fail(error, AC_REJECT, "the body must be a JSON object");
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at))
        if (!is_field(json_object_iter_key(at), json_object_iter_value(at)))
            return ac_fail(error, AC_REJECT, "field \"%s\" is unknown, or has the wrong type",
                           json_object_iter_key(at));
    return AC_OK;
}

event_filter filter_read(const json_t *fields, const char **id) {
    *id = json_text_at(fields, "id");
    event_filter filter = {.ids = {id, *id != NULL}, .relay = json_flag_at(fields, "relay")};
    for (size_t i = 0; i < AC_COUNT(text_fields); i++)
        *(const char **)((char *)&filter + text_fields[i].offset) = json_text_at(fields, text_fields[i].name);
    return filter;
}

static int nibble(char digit) {
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

/* Text that was `cut` short may end inside a character. */
static void present_bytes(json_t *event, const char *hex_name, const char *name, bool cut) {
    if (!json_object_get(event, hex_name))
        return;
    const char *hex = json_text_at(event, hex_name);
    json_t *shown = hex ? NULL : json_null();
    size_t size = hex ? strlen(hex) / 2 : 0;
    char *bytes = ac_alloc(size + 1, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)(nibble(hex[2 * i]) << 4 | nibble(hex[2 * i + 1]));
    for (size_t spare = 0; !shown && spare <= (cut ? AC_MIN(size, 3) : 0); spare++)
        if (ac_utf8_valid(bytes, size - spare))
            shown = json_stringn(bytes, size - spare);
    free(bytes);
    if (json_object_set_new(event, name, shown) == 0)
        json_object_del(event, hex_name);
}

void present_events(json_t *answer) {
    json_t *events = json_at(answer, "events");
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        present_bytes(event, "key_hex", "key", false);
        present_bytes(event, "payload_hex", "payload", json_flag_at(event, "truncated"));
    }
}
