/* Checking TLS files, because gRPC does not say what is wrong with them. */
#pragma once

#include "base/error.h"

/* Any of them may be NULL. */
AC_MUST_USE ac_status ac_grpc_tls_check(const char *cert_file, const char *key_file, const char *ca_file,
                                        ac_error *error);
