/* Short texts: a traceparent, OTEL_* pairs, an address, and a message to scrub. */
#include "fuzz.h"
#include "grpc/address.h"
#include "trace/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    trace_context context;
    if (trace_context_parse((ac_bytes){data, size}, &context)) {
        char written[TRACEPARENT_SIZE];
        trace_context_format(&context, written);
        MUST(memcmp(written + 2, data + 2, sizeof written - strlen("00") - sizeof "00") == 0);
    }
    setting_store store = {0};
    char *text = setting_store_keep(&store, ac_copy(data, size));
    ac_pairs pairs = {0};
    MUST(trace_parse_pairs(&store, text, &pairs) || !pairs.count);
    for (size_t i = 0; i < pairs.count; i++)
        MUST(is_text(pairs.items[i].name) && is_text(pairs.items[i].value));
    if (ac_grpc_is_host_port(text) && ac_grpc_is_loopback(text))
        MUST(strstr(text, "127.") || strchr(text, '[') || strcasestr(text, "localhost"));
    ac_scrub(text);
    MUST(is_text(text));
    setting_store_free(&store);
    return 0;
}
