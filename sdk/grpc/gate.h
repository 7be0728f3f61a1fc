/* Whose request is read next. gRPC tells a request's size only once it holds all of it, so reading every
 * call's at once would take memory without bound. No I/O and no locking. */
#pragma once

#include "grpc/call.h"

enum { AC_GRPC_GATE_TURNS = 2 };

typedef struct ac_grpc_ticket {
    ac_grpc_call *call;
    struct ac_grpc_ticket *prev, *next;
} ac_grpc_ticket;

/* Start with {0}. */
typedef struct {
    ac_grpc_ticket *waiting;
    struct {
        const ac_grpc_ticket *holder;
        int64_t until_ms;
    } turns[AC_GRPC_GATE_TURNS];
    int stalls; /* Turns that ran out since a request last arrived. */
} ac_grpc_gate;

/* `ticket` must last until ac_grpc_gate_leave(). */
void ac_grpc_gate_join(ac_grpc_gate *gate, ac_grpc_ticket *ticket, ac_grpc_call *call);
/* The call whose turn has come, or NULL. If any has to wait, `*wake_ms` is lowered to when to ask again. */
ac_grpc_call *ac_grpc_gate_next(ac_grpc_gate *gate, int64_t now_ms, int64_t *wake_ms);
/* The request has arrived, or never will. */
void ac_grpc_gate_leave(ac_grpc_gate *gate, const ac_grpc_ticket *ticket);
