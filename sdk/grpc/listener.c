#include "grpc/listener.h"

#include "base/file.h"
#include "grpc/address.h"

ac_status ac_grpc_listeners_check(const ac_grpc_listeners *listeners, ac_error *error) {
    const char *prefix = listeners->prefix ? listeners->prefix : "";
    const char *address = listeners->address;
    if (!address)
        return AC_OK;
    if (!ac_grpc_is_host_port(address)) {
        ac_fail(error, AC_FATAL, "%slisten is \"%s\", which is not host:port", prefix, address);
        return ac_hint(error, "write 127.0.0.1:7410, or 0.0.0.0:7410 for every interface");
    }
    if (!listeners->cert_file != !listeners->key_file)
        return ac_fail(error, AC_FATAL, "%stls.cert_file and %stls.key_file must be set together", prefix,
                       prefix);
    if (listeners->client_ca_file && !listeners->cert_file)
        return ac_fail(error, AC_FATAL, "%stls.client_ca_file needs %stls.cert_file and %stls.key_file",
                       prefix, prefix, prefix);
    if (!ac_secret_is_set(listeners->token) && !listeners->client_ca_file) {
        ac_fail(error, AC_FATAL, "will not listen on %s without a token or client certificates", address);
        return ac_hint(error, "set %stoken, %stoken_file or %stls.client_ca_file", prefix, prefix, prefix);
    }
    if (!ac_grpc_is_loopback(address) && !listeners->cert_file) {
        ac_fail(error, AC_FATAL, "will not listen on %s without TLS, because it is not loopback", address);
        return ac_hint(error, "set %stls.cert_file and %stls.key_file, or listen on 127.0.0.1", prefix,
                       prefix);
    }
    return AC_OK;
}
