/* The standard reflection service, from the descriptors that the build embeds. */
#pragma once

#include "grpc/call.h"

/* Serves v1 and v1alpha, whose messages are the same. */
void reflection_serve(ac_grpc_call *call, void *context);

/* Whether the API has a service of this full name. */
bool reflection_has_service(const char *name);
