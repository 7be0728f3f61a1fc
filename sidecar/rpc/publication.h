/* Waiting until committed events are published, without holding a thread or a connection for each caller. */
#pragma once

#include "aftercommit/v1/outbox.pb-c.h"
#include "grpc/call.h"
#include "rpc/session.h"

typedef struct publication_desk publication_desk;

publication_desk *publication_desk_new(session_pool *pool);
/* From now on nobody waits: those who do are answered PENDING. */
void publication_desk_close(publication_desk *desk);
void publication_desk_free(publication_desk *desk);

typedef struct {
    ac_grpc_call *call;
    int64_t deadline_ms;
    ac_bytes ids; /* Each followed by a NUL. Copied. */
    /* Called once, from any thread and by the deadline. It must not block. */
    void (*answer)(ac_grpc_call *call, Aftercommit__V1__Publication publication, void *context);
    void *context;
} publication_wish;

/* Call it after the commit. */
void publication_await(publication_desk *desk, const publication_wish *wish);
