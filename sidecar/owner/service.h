/* Answering Owner.Check. */
#pragma once

#include "grpc/server.h"
#include "owner/entity.h"
#include "runtime/sidecar.h"

typedef struct {
    sidecar *host;
    ac_checker *checker;
    entity *entities;
    size_t entity_count;
    _Atomic int64_t quiet_until_ms; /* So that callers cannot flood the log. */
} owner_service;

ac_grpc_method owner_check_method(owner_service *service);
