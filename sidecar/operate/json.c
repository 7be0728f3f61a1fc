#include "operate/json.h"

#include <string.h>

json_t *json_at(const json_t *value, const char *path) {
    size_t size = strcspn(path, ".");
    json_t *member = json_object_getn(value, path, size);
    while (path[size]) {
        path += size + 1;
        size = strcspn(path, ".");
        member = json_object_getn(member, path, size);
    }
    return json_is_null(member) ? NULL : member;
}

const char *json_text_at(const json_t *value, const char *path) {
    return json_string_value(json_at(value, path));
}

const char *json_shown_at(const json_t *value, const char *path) {
    const char *text = json_text_at(value, path);
    return text ? text : "";
}

double json_number_at(const json_t *value, const char *path) {
    const json_t *member = json_at(value, path);
    return json_is_true(member) ? 1 : json_number_value(member);
}

int64_t json_int_at(const json_t *value, const char *path) {
    return json_integer_value(json_at(value, path));
}

bool json_flag_at(const json_t *value, const char *path) {
    return json_is_true(json_at(value, path));
}

char *json_write(const json_t *value, bool indented) {
    return json_dumps(value, JSON_ENCODE_ANY | JSON_SORT_KEYS | JSON_REAL_PRECISION(15) |
                                 (indented ? JSON_INDENT(2) : JSON_COMPACT));
}

json_t *json_texts(const char *const *texts, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(array, json_string(texts[i])) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}
