/* The standard health service. Every service's health is whether the sidecar takes writes. */
#pragma once

#include "grpc/call.h"

/* The context of both is the sidecar. */
void health_check(ac_grpc_call *call, void *context);
void health_watch(ac_grpc_call *call, void *context);
