/* Events and items for the consumer's unit tests. */
#pragma once

#include "base/text.h"
#include "consumer/item.h"

/* `headers` are names and values by turns, ending with NULL. */
static inline ac_event *unit_event(const char *key, int64_t offset, const char *const *headers) {
    ac_bytes fields[16];
    size_t count = 0;
    for (; headers && headers[count]; count++)
        fields[count] = ac_text_bytes(headers[count]);
    ac_event record = {
        .topic = "orders", .partition = 3, .offset = offset, .timestamp_ms = 99, .key = ac_text_bytes(key)};
    return ac_event_new(&record, fields, count / 2);
}

#define UNIT_HEADERS(...) ((const char *const[]){__VA_ARGS__, NULL})

static inline ac_item *unit_item(const char *key, int64_t offset) {
    return ac_item_new(unit_event(key, offset, NULL), 0, 1);
}
