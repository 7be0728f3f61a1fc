/* The addresses of gRPC servers. */
#pragma once

#include "base/error.h"

/* "/tmp/aftercommit-UID/rpc.sock", for the caller to free. */
char *ac_grpc_default_socket(void);
/* Makes the default socket's folder if `path` is that socket, and refuses one that another user could use to
 * pose as the sidecar. */
AC_MUST_USE ac_status ac_grpc_socket_check(const char *path, ac_error *error);

/* Whether `address` is host:port. The host may be empty, or an IPv6 address in brackets. */
bool ac_grpc_is_host_port(const char *address);
/* For a host:port. */
bool ac_grpc_is_loopback(const char *address);
/* The socket as gRPC names it, for the caller to free. */
char *ac_grpc_socket_uri(const char *path);
