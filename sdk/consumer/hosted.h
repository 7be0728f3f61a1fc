/* Handlers that the sidecar hosts. They run outside any transaction and hold no connection, so an event can
 * reach them twice. The engine records what is done in a table that claim() does not use. */
#pragma once

#include "aftercommit/consumer.h"

/* Optional work for the transaction that records the event as done, and so happens once. Both functions run
 * on the handler's thread, after it has returned. */
typedef struct {
    /* Not called unless the verdict is AC_DONE and the event is still unrecorded. A failure is an attempt. */
    ac_status (*apply)(void *context, PGconn *txn, ac_error *error);
    /* If set, always called, once. `conn` is where apply() ran, now outside its transaction or broken, or
     * NULL if it did not run. `outcome` is AC_OK if the event is recorded as done. */
    void (*finish)(void *context, PGconn *conn, const ac_error *outcome);
    void *context;
} ac_hosted_work;

/* May block; up to `workers` run at once, each on its own thread. `work` comes zeroed. After AC_CANCELLED the
 * event is offered again shortly. */
typedef ac_verdict ac_hosted_handler(const ac_event *event, ac_hosted_work *work, void *context);

/* Like ac_try_again(), for a client that vanished with the event in hand. The event may be what killed it, so
 * its next attempt runs with no other beside it, and it only dies of an attempt that it had to itself. */
ac_verdict ac_interrupted(const ac_event *event, const char *reason);

/* Like ac_consumer_new(), with `handler` in place of the options' handlers. `kind` is shown to operators. */
AC_MUST_USE ac_status ac_consumer_new_hosted(const ac_consumer_options *options, const char *kind,
                                             ac_hosted_handler *handler, ac_consumer **consumer,
                                             ac_error *error);

/* Starts no handler while `capacity` are running; with 0, none is started and no attempt is counted. At first
 * it is `workers`. Thread-safe, also before ac_consumer_run(). */
void ac_consumer_set_capacity(ac_consumer *consumer, int capacity);

/* Like ac_consumer_stop(), with the drain ending at `deadline_ms` if that is sooner than `drain_ms` says. */
void ac_consumer_stop_by(ac_consumer *consumer, int64_t deadline_ms);
