#include "grpc/gate.h"

#include <utlist.h>

/* A slow request is still read after its turn, but no longer waited for. Each stall in a row halves the
 * turns. */
enum { TURN_MS = 256, MOST_HALVINGS = 7 };

void ac_grpc_gate_join(ac_grpc_gate *gate, ac_grpc_ticket *ticket, ac_grpc_call *call) {
    ticket->call = call;
    DL_APPEND(gate->waiting, ticket);
}

ac_grpc_call *ac_grpc_gate_next(ac_grpc_gate *gate, int64_t now_ms, int64_t *wake_ms) {
    ac_grpc_ticket *first = gate->waiting;
    for (size_t i = 0; first && i < AC_GRPC_GATE_TURNS; i++) {
        if (gate->turns[i].holder && now_ms < gate->turns[i].until_ms) {
            *wake_ms = AC_MIN(*wake_ms, gate->turns[i].until_ms);
            continue;
        }
        if (gate->turns[i].holder)
            gate->stalls = AC_MIN(gate->stalls + 1, MOST_HALVINGS);
        gate->turns[i].holder = first;
        gate->turns[i].until_ms = now_ms + (TURN_MS >> gate->stalls);
        DL_DELETE(gate->waiting, first);
        return first->call;
    }
    return NULL;
}

void ac_grpc_gate_leave(ac_grpc_gate *gate, const ac_grpc_ticket *ticket) {
    gate->stalls = 0;
    for (size_t i = 0; i < AC_GRPC_GATE_TURNS; i++)
        if (gate->turns[i].holder == ticket)
            gate->turns[i].holder = NULL;
}
