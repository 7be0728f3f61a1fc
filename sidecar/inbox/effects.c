#include "inbox/effects.h"

#include <stdlib.h>

#include "base/clock.h"
#include "grpc/message.h"
#include "rpc/apply.h"

enum { APPLY_TIMEOUT_MS = 30000, FORGET_TIMEOUT_MS = 5000 };

typedef struct {
    sidecar *host;
    Aftercommit__V1__SubscribeRequest__Ack *ack;
} effects;

static ac_status apply(void *context, PGconn *txn, ac_error *error) {
    effects *self = context;
    if (work_apply(txn, &WORK_OF(self->ack), ac_now_ms() + APPLY_TIMEOUT_MS, error) != AC_OK)
        return ac_wrap(error, "could not apply the acknowledgement");
    return AC_OK;
}

static void finish(void *context, PGconn *conn, const ac_error *outcome) {
    effects *self = context;
    if (conn && outcome->status == AC_OK)
        ac_bell_ring(&self->host->committed);
    if (conn && self->ack->n_statements)
        work_forget(conn, ac_now_ms() + FORGET_TIMEOUT_MS);
    ac_message_free(self->ack);
    free(self);
}

ac_verdict effects_accept(sidecar *host, const ac_event *event, Aftercommit__V1__SubscribeRequest__Ack *ack,
                          ac_hosted_work *pending) {
    if (ack->n_statements == 0 && ack->n_events == 0) {
        ac_message_free(ack);
        return AC_DONE;
    }
    ac_error error;
    if (request_check_work(&WORK_OF(ack), &error) != AC_OK) {
        ac_message_free(ack);
        ac_wrap(&error, "the acknowledgement was refused");
        return ac_try_again(event, 0, error.message);
    }
    effects *self = ac_alloc(1, sizeof *self);
    *self = (effects){host, ack};
    *pending = (ac_hosted_work){apply, finish, self};
    return AC_DONE;
}
