/* The check of JSON payloads, against Jansson. */
#include "client/json.h"

#include <jansson.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!ac_utf8_valid(data, size))
        return 0;
    char *text = ac_copy(data, size);
    ac_error error;
    bool valid = accepted(ac_json_check(text, &error), &error);
    json_error_t complaint;
    json_t *value = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &complaint);
    /* The grammar allows huge numbers, lone surrogates and NUL in a name; Jansson does not. */
    bool beyond_jansson =
        !value && (json_error_code(&complaint) == json_error_numeric_overflow ||
                   json_error_code(&complaint) == json_error_null_byte_in_key || strcasestr(text, "\\ud"));
    if (!beyond_jansson && size <= AC_JSON_MAX_DEPTH)
        MUST(valid == (value != NULL));
    json_decref(value);
    free(text);
    return 0;
}
