#include "trace/context.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum { TRACE_ID_AT = 3, SPAN_ID_AT = 36, FLAGS_AT = 53, FIELDS_SIZE = TRACEPARENT_SIZE - 1 };

static bool read_hex(const char *text, uint8_t *bytes, size_t size) {
    [[gnu::nonstring]] static const char digits[16] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        const char *high = memchr(digits, text[2 * i], sizeof digits);
        const char *low = memchr(digits, text[2 * i + 1], sizeof digits);
        if (!high || !low)
            return false;
        bytes[i] = (uint8_t)((high - digits) << 4 | (low - digits));
    }
    return true;
}

static bool read_id(const char *text, uint8_t *id, size_t size) {
    static const uint8_t zeros[16];
    return text[-1] == '-' && read_hex(text, id, size) && memcmp(id, zeros, size) != 0;
}

bool trace_context_parse(ac_bytes traceparent, trace_context *context) {
    const char *text = traceparent.data;
    uint8_t version;
    uint8_t flags;
    if (traceparent.size < FIELDS_SIZE || !read_hex(text, &version, 1) || version == 0xff ||
        text[FLAGS_AT - 1] != '-' || !read_hex(text + FLAGS_AT, &flags, 1))
        return false;
    /* Only a later version may have further fields. */
    if (traceparent.size > FIELDS_SIZE && (version == 0 || text[FIELDS_SIZE] != '-'))
        return false;
    context->sampled = flags & 1;
    return read_id(text + TRACE_ID_AT, context->trace_id, sizeof context->trace_id) &&
           read_id(text + SPAN_ID_AT, context->span_id, sizeof context->span_id);
}

void trace_context_format(const trace_context *context, char traceparent[TRACEPARENT_SIZE]) {
    char trace_id[2 * sizeof context->trace_id + 1];
    char span_id[2 * sizeof context->span_id + 1];
    ac_hex(context->trace_id, sizeof context->trace_id, trace_id);
    ac_hex(context->span_id, sizeof context->span_id, span_id);
    (void)snprintf(traceparent, TRACEPARENT_SIZE, "00-%s-%s-%s", trace_id, span_id,
                   context->sampled ? "01" : "00");
}

bool trace_sample(trace_sampler sampler, const trace_context *context, bool has_parent) {
    if (has_parent && sampler.follows_parent)
        return context->sampled;
    const size_t random_bytes = 6; /* The end of an id is its random part, and a double holds this many. */
    double place = 0;
    for (size_t i = 1; i <= random_bytes; i++)
        place = (place + context->trace_id[sizeof context->trace_id - i]) / 256;
    return place < sampler.ratio;
}
