#include "inbox/signature.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>

#include "inbox/base64.h"

enum { MIN_KEY_BYTES = 24, DIGEST_BYTES = 32 };

static ac_status sign(const char *secret, const ac_buffer *content, ac_buffer *header, ac_error *error) {
    static const char prefix[] = "whsec_";
    if (strncmp(secret, prefix, sizeof prefix - 1) == 0)
        secret += sizeof prefix - 1;
    ac_buffer key = {0};
    bool usable = base64_decode(secret, &key) && key.size >= MIN_KEY_BYTES;
    if (usable) {
        unsigned char digest[DIGEST_BYTES];
        unsigned char text[2 * DIGEST_BYTES];
        if (!HMAC(EVP_sha256(), key.data, (int)key.size, (unsigned char *)content->data, content->size,
                  digest, NULL))
            abort();
        EVP_EncodeBlock(text, digest, sizeof digest);
        ac_buffer_printf(header, "%sv1,%s", header->size ? " " : "", text);
    }
    ac_buffer_free(&key);
    if (usable)
        return AC_OK;
    ac_fail(error, AC_FATAL, "the signing secret is not the base64 of at least %d bytes", MIN_KEY_BYTES);
    return ac_hint(error, "make one with: echo \"whsec_$(openssl rand -base64 32)\"");
}

ac_status signature_write(const char *secrets, const char *id, int64_t timestamp_s, ac_bytes body,
                          ac_buffer *header, ac_error *error) {
    static const char space[] = " \t\r\n";
    ac_buffer content = {0};
    ac_buffer_printf(&content, "%s.%" PRId64 ".", id, timestamp_s);
    ac_buffer_add(&content, body.data ? body.data : "", body.size);
    char *copy = ac_strdup(secrets);
    char *rest;
    const char *secret = strtok_r(copy, space, &rest);
    ac_status status = sign(secret ? secret : "", &content, header, error);
    while (status == AC_OK && (secret = strtok_r(NULL, space, &rest)))
        status = sign(secret, &content, header, error);
    free(copy);
    ac_buffer_free(&content);
    return status;
}
