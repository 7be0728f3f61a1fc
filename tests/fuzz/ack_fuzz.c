/* A webhook's answer, in protobuf's JSON form: what it gives must be what the wire could have. */
#include "aftercommit/v1/inbox.pb-c.h"
#include "fuzz.h"
#include "grpc/message.h"
#include "inbox/json_message.h"
#include "rpc/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const ProtobufCMessageDescriptor *type = &aftercommit__v1__subscribe_request__ack__descriptor;
    ProtobufCMessage *message;
    ac_error error;
    if (!accepted(json_message_read(type, (ac_bytes){data, size}, &message, &error), &error))
        return 0;
    ProtobufCBinaryData packed = ac_message_pack(message);
    ProtobufCMessage *again;
    MUST(ac_message_unpack(type, ac_message_bytes(packed), &again, &error) == AC_OK);
    accepted(request_check_work(&WORK_OF((Aftercommit__V1__SubscribeRequest__Ack *)message), &error), &error);
    ac_message_free(again);
    ac_message_free(message);
    free(packed.data);
    return 0;
}
