#include "relay/cursor.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

bool position_is_after(const position *a, const position *b) {
    if (a->last.batch != b->last.batch)
        return a->last.batch > b->last.batch;
    if (a->last.index == 0 || b->last.index == 0)
        return b->last.index != 0;
    return a->last.index != b->last.index ? a->last.index > b->last.index : a->last.n > b->last.n;
}

char *cursor_encode(const cursor *mark) {
    return ac_format("{\"outbox\":\"%s\",\"term\":\"%s\",\"beat\":%" PRId64 ",\"batch\":%" PRId64
                     ",\"batch_id\":\"%s\",\"index\":%" PRId64 ",\"n\":%" PRId64 ",\"total\":%" PRId64
                     ",\"exact\":%s}",
                     mark->outbox, mark->term_id, mark->beat, mark->at.last.batch, mark->at.batch_id,
                     mark->at.last.index, mark->at.last.n, mark->at.total, mark->exact ? "true" : "false");
}

static bool read_id(const json_t *object, const char *name, char id[RELAY_ID_SIZE]) {
    const char *text = json_string_value(json_object_get(object, name));
    if (!text || strlen(text) != RELAY_ID_SIZE - 1 || text[strspn(text, "0123456789abcdef")])
        return false;
    memcpy(id, text, RELAY_ID_SIZE);
    return true;
}

static bool read_count(const json_t *object, const char *name, int64_t max, int64_t *count) {
    const json_t *number = json_object_get(object, name);
    *count = json_integer_value(number);
    return json_is_integer(number) && *count >= 0 && *count <= max;
}

bool cursor_decode(ac_bytes record, cursor *mark) {
    const size_t max_size = 4096;
    const int64_t max = INT64_MAX / 2;
    json_t *object =
        record.data && record.size <= max_size ? json_loadb(record.data, record.size, 0, NULL) : NULL;
    *mark = (cursor){.exact = json_is_true(json_object_get(object, "exact"))};
    bool valid =
        read_id(object, "outbox", mark->outbox) && read_id(object, "term", mark->term_id) &&
        read_id(object, "batch_id", mark->at.batch_id) && read_count(object, "beat", max, &mark->beat) &&
        read_count(object, "batch", max, &mark->at.last.batch) &&
        read_count(object, "index", INT32_MAX, &mark->at.last.index) &&
        read_count(object, "n", max, &mark->at.last.n) && read_count(object, "total", max, &mark->at.total);
    json_decref(object);
    return valid;
}

void token_format(const char *outbox, int64_t batch, const char *batch_id, char token[TOKEN_SIZE]) {
    (void)snprintf(token, TOKEN_SIZE, "%s.%" PRId64 ".%s", outbox, batch, batch_id);
}
