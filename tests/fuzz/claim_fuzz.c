/* Other services' claims to topics. */
#include "ownership/claim.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    json_t *claim = claim_decode((ac_bytes){data, size});
    if (!claim)
        return 0;
    json_t *claims = json_pack("{so}", "key", claim);
    json_t *topics = json_pack("[ss]", "orders", "billing.*");
    json_t *conflicts = claim_conflicts(claims, "orders", topics, 0);
    const char *service;
    json_t *message;
    json_object_foreach (conflicts, service, message) {
        MUST(strstr(json_string_value(message), service) && !strchr(json_string_value(message), '\n'));
    }
    json_decref(conflicts);
    json_decref(topics);
    json_decref(claims);
    return 0;
}
