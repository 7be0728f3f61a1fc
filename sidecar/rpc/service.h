/* The Outbox service: what its three methods share. */
#pragma once

#include "client/paths.h"
#include "rpc/publication.h"
#include "runtime/sidecar.h"

typedef struct commit_queue commit_queue;

typedef struct {
    sidecar *sidecar;
    session_pool sessions;
    publication_desk *desk;
    commit_queue *commits;
    _Atomic int64_t transaction_count;
} outbox_service;

commit_queue *commit_queue_new(void);
/* Every call must have been answered. */
void commit_queue_free(commit_queue *queue);

/* The methods. The context of each is the service. */
void commit_serve(ac_grpc_call *call, void *context);
void transact_serve(ac_grpc_call *call, void *context);
void import_serve(ac_grpc_call *call, void *context);
