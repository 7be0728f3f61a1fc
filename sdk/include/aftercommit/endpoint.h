/* Part of <aftercommit.h>: how to reach a sidecar. */
#pragma once

#include "aftercommit/common.h"

typedef struct {
    /* A Unix socket's path, or host:port. NULL for $AFTERCOMMIT_SOCKET, or else the sidecar's default socket.
     */
    const char *address;
    ac_secret token;       /* For TCP. Off loopback it is sent only over TLS. */
    bool tls;              /* Implied by any of the files. */
    const char *ca_file;   /* Who signed the sidecar's certificate; by default the system's authorities. */
    const char *cert_file; /* A client certificate, with its key. */
    const char *key_file;
} ac_endpoint;
