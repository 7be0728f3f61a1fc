/* Requests as they come off the wire: the first byte picks the message. */
#include "aftercommit/v1/inbox.pb-c.h"
#include "aftercommit/v1/owner.pb-c.h"
#include "fuzz.h"
#include "grpc/message.h"
#include "rpc/digest.h"
#include "rpc/guard.h"

static void must_be_guarded(const work *order) {
    for (size_t i = 0; i < order->statement_count; i++)
        MUST(is_text(order->statements[i]->sql) &&
             guard_check(order->statements[i]->sql, &(ac_error){0}) == AC_OK);
    digest first = digest_work((digest){0}, order);
    digest again = digest_work((digest){0}, order);
    MUST(memcmp(&first, &again, sizeof first) == 0);
}

static void check_commit(void *message) {
    Aftercommit__V1__CommitRequest *request = message;
    ac_error error;
    if (accepted(request_check_commit(request, &error), &error))
        must_be_guarded(&WORK_WITH_CANCELS_OF(request));
}

static void check_step(void *message) {
    ac_error error;
    accepted(request_check_step(message, &error), &error);
}

static void check_import(void *message) {
    Aftercommit__V1__ImportRequest *request = message;
    ac_error error;
    accepted(request_check_import(request, &error), &error);
    for (size_t i = 0; i < request->n_items; i++)
        if (accepted(request_check_work(&WORK_OF(request->items[i]), &error), &error))
            must_be_guarded(&WORK_OF(request->items[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct {
        const ProtobufCMessageDescriptor *type;
        void (*check)(void *message);
    } kinds[] = {
        {&aftercommit__v1__commit_request__descriptor, check_commit},
        {&aftercommit__v1__transact_request__descriptor, check_step},
        {&aftercommit__v1__import_request__descriptor, check_import},
        {&aftercommit__v1__subscribe_request__descriptor, NULL},
        {&aftercommit__v1__check_request__descriptor, NULL},
    };
    if (!size)
        return 0;
    size_t kind = data[0] % AC_COUNT(kinds);
    ProtobufCMessage *message;
    ac_error error;
    if (!accepted(ac_message_unpack(kinds[kind].type, (ac_bytes){data + 1, size - 1}, &message, &error),
                  &error))
        return 0;
    if (kinds[kind].check)
        kinds[kind].check(message);
    ac_message_free(message);
    return 0;
}
