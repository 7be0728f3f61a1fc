/* Holding a batch back until the replicas in relay.replicas have it. For one thread. */
#pragma once

#include "runtime/sidecar.h"

typedef struct replicas replicas;

replicas *replicas_new(const sidecar *owner);
void replicas_free(replicas *self);

/* Waits, for relay.timeout at most, until visible(token) holds on each. */
AC_MUST_USE ac_status replicas_await(replicas *self, const char *token, ac_error *error);
