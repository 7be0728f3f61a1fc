#include "rpc/digest.h"

#include <endian.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

#include "grpc/message.h"
#include "kafka/cloudevent.h"
#include "rpc/visit.h"

typedef Aftercommit__V1__Event__HeadersEntry header;

static bool is_trace(const header *entry) {
    return strcasecmp(entry->key, AC_HEADER_TRACEPARENT) == 0 || strcasecmp(entry->key, TRACESTATE) == 0;
}

/* By name, with the trace context last. */
static int compare_headers(const void *first, const void *second) {
    const header *a = *(header *const *)first;
    const header *b = *(header *const *)second;
    return is_trace(a) != is_trace(b) ? is_trace(a) - is_trace(b) : strcmp(a->key, b->key);
}

static void add_part(EVP_MD_CTX *hash, char kind, const void *data, size_t size) {
    uint64_t prefix = htobe64((uint64_t)kind << 56 | size);
    EVP_DigestUpdate(hash, &prefix, sizeof prefix);
    EVP_DigestUpdate(hash, data, size);
}

static void add_message(EVP_MD_CTX *hash, char kind, const ProtobufCMessage *message) {
    ProtobufCBinaryData packed = ac_message_pack(message);
    add_part(hash, kind, packed.data, packed.len);
    free(packed.data);
}

digest digest_work(digest before, const work *order) {
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    if (!hash || !EVP_DigestInit_ex(hash, EVP_sha256(), NULL))
        abort();
    EVP_DigestUpdate(hash, before.bytes, sizeof before.bytes);
    for (size_t i = 0; i < order->statement_count; i++)
        add_message(hash, 's', &order->statements[i]->base);
    for (size_t i = 0; i < order->event_count; i++) {
        Aftercommit__V1__Event event = *order->events[i];
        if (event.n_headers)
            qsort((void *)event.headers, event.n_headers, sizeof *event.headers, compare_headers);
        while (event.n_headers && is_trace(event.headers[event.n_headers - 1]))
            event.n_headers--;
        add_message(hash, 'e', &event.base);
    }
    for (size_t i = 0; i < order->cancel_count; i++)
        add_part(hash, 'c', order->cancel_ids[i], strlen(order->cancel_ids[i]));
    digest after;
    EVP_DigestFinal_ex(hash, after.bytes, NULL);
    EVP_MD_CTX_free(hash);
    return after;
}
