#include "ownership/claim.h"

#include <string.h>

#include "base/buffer.h"

enum { MAX_RECORD_BYTES = 1 << 20, MAX_NAME_SIZE = 250, TOPICS_NAMED = 3 };

/* These go into logs and status, and anyone who may write to the topic chooses them. */
static bool is_name(const json_t *value, bool may_be_pattern) {
    const char *text = json_string_value(value);
    if (!text || !*text || strlen(text) > MAX_NAME_SIZE)
        return false;
    text += strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    return !*text || (may_be_pattern && strcmp(text, "*") == 0);
}

json_t *claim_decode(ac_bytes record) {
    json_t *claim =
        record.data && record.size <= MAX_RECORD_BYTES ? json_loadb(record.data, record.size, 0, NULL) : NULL;
    const json_t *topics = json_object_get(claim, "topics");
    bool valid = is_name(json_object_get(claim, "service"), false) && json_is_array(topics) &&
                 json_is_integer(json_object_get(claim, "expires_ms"));
    for (size_t i = 0; valid && i < json_array_size(topics); i++)
        valid = is_name(json_array_get(topics, i), true);
    if (!valid)
        json_decref(claim);
    return valid ? claim : NULL;
}

static bool lasts_beyond(const json_t *claim, int64_t time_ms) {
    return json_integer_value(json_object_get(claim, "expires_ms")) > time_ms;
}

bool claim_is_current(const json_t *known, const json_t *topics, int64_t until_ms) {
    return json_equal(json_object_get(known, "topics"), topics) && lasts_beyond(known, until_ms);
}

static bool covers(const char *wide, const char *narrow) {
    size_t size = strcspn(wide, "*");
    return strncmp(wide, narrow, size + !wide[size]) == 0;
}

const char *claim_overlap(const char *a, const char *b) {
    return covers(a, b) ? b : covers(b, a) ? a : NULL;
}

/* Adds the overlaps to `shared[service]`, an object that serves as a set. */
static void collect(json_t *shared, const char *service, const json_t *ours, const json_t *theirs) {
    for (size_t i = 0; i < json_array_size(ours); i++) {
        for (size_t j = 0; j < json_array_size(theirs); j++) {
            const char *overlap = claim_overlap(json_string_value(json_array_get(ours, i)),
                                                json_string_value(json_array_get(theirs, j)));
            if (overlap && !json_object_get(shared, service))
                json_object_set_new(shared, service, json_object());
            if (overlap)
                json_object_set_new(json_object_get(shared, service), overlap, json_true());
        }
    }
}

static json_t *describe(const char *service, const char *other, json_t *overlaps) {
    size_t count = json_object_size(overlaps);
    ac_buffer text = {0};
    ac_buffer_printf(&text, "services \"%s\" and \"%s\" both claim topic%s", service, other,
                     count > 1 ? "s" : "");
    void *each = json_object_iter(overlaps);
    for (size_t i = 0; each && i < TOPICS_NAMED; i++, each = json_object_iter_next(overlaps, each))
        ac_buffer_printf(&text, "%s \"%s\"", i ? "," : "", json_object_iter_key(each));
    if (each)
        ac_buffer_printf(&text, " and %zu more", count - TOPICS_NAMED);
    ac_buffer_add_text(&text, "; a topic should have one owner, so change AFTERCOMMIT_TOPICS of one of them");
    json_t *message = json_string(text.data);
    ac_buffer_free(&text);
    return message;
}

json_t *claim_conflicts(json_t *claims, const char *service, const json_t *topics, int64_t now_ms) {
    json_t *shared = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (claims, key, value) {
        const char *other = json_string_value(json_object_get(value, "service"));
        if (strcmp(other, service) != 0 && lasts_beyond(value, now_ms))
            collect(shared, other, topics, json_object_get(value, "topics"));
    }
    json_t *conflicts = json_object();
    json_object_foreach (shared, key, value) {
        json_object_set_new(conflicts, key, describe(service, key, value));
    }
    json_decref(shared);
    return conflicts;
}
