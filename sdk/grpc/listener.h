/* Where a gRPC server listens, and who may call it. */
#pragma once

#include "base/error.h"

/* The strings must outlive the server. The token and the TLS files are read again when they change. */
typedef struct {
    const char *socket;  /* A Unix socket for its owner and group, who need no credential; or NULL. */
    bool socket_for_all; /* Opens it to everyone who can reach its folder. */
    const char *address; /* host:port, or NULL. The rest applies to it alone. */
    ac_secret token;     /* Callers send `authorization: Bearer TOKEN`. Each line is one accepted token. */
    const char *cert_file;
    const char *key_file;
    const char *client_ca_file; /* Callers need a certificate that this signed. */
    /* For messages: what precedes `listen`, `token`, `tls.cert_file`, `tls.key_file` and `tls.client_ca_file`
     * in the settings' keys, such as "owner."; or NULL. */
    const char *prefix;
} ac_grpc_listeners;

/* Refuses TCP without a token or client certificates, and off loopback without TLS. No I/O. */
AC_MUST_USE ac_status ac_grpc_listeners_check(const ac_grpc_listeners *listeners, ac_error *error);
