/* Credentials that are parsed: a token endpoint's answer, and a webhook's signing secrets. */
#include "oauth/token.h"

#include "fuzz.h"
#include "http/client.h"
#include "inbox/signature.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ac_error error;
    for (int http_status = 200; http_status <= 400; http_status += 200) {
        char *token;
        int64_t life_ms;
        if (accepted(oauth_read_answer(http_status, (ac_bytes){data, size}, &token, &life_ms, &error),
                     &error))
            MUST(*token && life_ms > 0);
        free(token);
    }
    char *secrets = ac_copy(data, size);
    ac_buffer header = {0};
    if (accepted(signature_write(secrets, "id", 1, ac_text_bytes("body"), &header, &error), &error))
        MUST(header.size && http_is_header_value((ac_bytes){header.data, header.size}));
    ac_buffer_free(&header);
    free(secrets);
    return 0;
}
