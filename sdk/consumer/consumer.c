/* The consumer's public functions. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "consumer/engine.h"

/* Hosted handlers and checks hold a connection only for a moment. */
enum { BRIEF_CONNECTIONS = 8, CHECK_CONNECTIONS = 4 };

static ac_status equip(ac_consumer *self, ac_error *error) {
    ac_consumer_options *options = &self->plan.options;
    if ((self->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return ac_fail(error, AC_FATAL, "could not make an eventfd: %s", strerror(errno));
    if (self->hosted)
        options->batch_size = 1;
    self->capacity = options->workers;
    self->workers = ac_alloc(options->workers, sizeof(ac_worker));
    self->pool = ac_pg_pool_new(&options->database, AC_PG_PRIMARY, "aftercommit handler",
                                self->hosted ? BRIEF_CONNECTIONS : options->workers);
    if (self->plan.checks && !options->check.checker) {
        AC_TRY(ac_checker_new(
            &(ac_checker_options){.primary = options->database, .connections = CHECK_CONNECTIONS},
            &self->own_checker, error));
        options->check.checker = self->own_checker;
    }
    return AC_OK;
}

ac_status ac_consumer_new_hosted(const ac_consumer_options *options, const char *kind,
                                 ac_hosted_handler *handler, ac_consumer **consumer, ac_error *error) {
    ac_consumer *self = ac_alloc(1, sizeof *self);
    *self = (ac_consumer){.kind = kind,
                          .hosted = handler,
                          .doorbell = -1,
                          .janitor_bell = AC_BELL_INIT,
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .work = PTHREAD_COND_INITIALIZER};
    ac_status status = ac_plan_init(&self->plan, options, error);
    if (status == AC_OK && !!handler + !!options->handler + !!options->batch_handler != 1)
        status = ac_fail(error, AC_FATAL, "either handler or batch_handler is required, and not both");
    if (status == AC_OK)
        status = equip(self, error);
    *consumer = status == AC_OK ? self : NULL;
    if (status == AC_OK)
        return AC_OK;
    ac_consumer_free(self);
    return ac_wrap(error, "could not make the subscription \"%s\"", options->name ? options->name : "");
}

ac_status ac_consumer_new(const ac_consumer_options *options, ac_consumer **consumer, ac_error *error) {
    return ac_consumer_new_hosted(options, options->batch_handler ? "batch" : "callback", NULL, consumer,
                                  error);
}

ac_status ac_consumer_run(ac_consumer *consumer, ac_error *error) {
    int workers = consumer->plan.options.workers;
    for (int i = 0; i < workers; i++) {
        consumer->workers[i].consumer = consumer;
        consumer->workers[i].thread = ac_thread_start("ac-worker", ac_worker_run, &consumer->workers[i]);
    }
    pthread_t janitor = ac_thread_start("ac-inbox-tidy", ac_janitor_run, consumer);

    ac_status status = ac_keeper_run(consumer, error);

    pthread_mutex_lock(&consumer->mutex);
    consumer->closed = true;
    pthread_cond_broadcast(&consumer->work);
    pthread_mutex_unlock(&consumer->mutex);
    ac_bell_close(&consumer->janitor_bell);
    for (int i = 0; i < workers; i++)
        pthread_join(consumer->workers[i].thread, NULL);
    pthread_join(janitor, NULL);
    return status == AC_OK ? AC_OK : ac_wrap(error, "subscription \"%s\"", consumer->plan.options.name);
}

void ac_consumer_stop_by(ac_consumer *consumer, int64_t deadline_ms) {
    int saved = errno;
    deadline_ms = AC_MAX(AC_MIN(deadline_ms, ac_now_ms() + consumer->plan.options.drain_ms), 1);
    int64_t known = consumer->stop_deadline_ms;
    while ((!known || deadline_ms < known) &&
           !atomic_compare_exchange_weak(&consumer->stop_deadline_ms, &known, deadline_ms))
        continue;
    ac_engine_ring(consumer);
    errno = saved;
}

void ac_consumer_stop(ac_consumer *consumer) {
    ac_consumer_stop_by(consumer, INT64_MAX);
}

void ac_consumer_set_capacity(ac_consumer *consumer, int capacity) {
    pthread_mutex_lock(&consumer->mutex);
    bool opened = consumer->capacity <= 0 && capacity > 0;
    consumer->capacity = capacity;
    ac_engine_offer_work(consumer);
    pthread_mutex_unlock(&consumer->mutex);
    if (opened)
        ac_engine_ring(consumer);
}

ac_consumer_stats ac_consumer_get_stats(ac_consumer *consumer) {
    pthread_mutex_lock(&consumer->mutex);
    ac_consumer_stats stats = consumer->stats;
    for (size_t who = AC_TROUBLE_COUNT; who--;)
        if (consumer->troubles[who].error.status != AC_OK)
            stats.trouble = consumer->troubles[who].error;
    pthread_mutex_unlock(&consumer->mutex);
    return stats;
}

void ac_consumer_free(ac_consumer *consumer) {
    if (!consumer)
        return;
    if (consumer->doorbell >= 0)
        close(consumer->doorbell);
    ac_checker_free(consumer->own_checker);
    ac_pg_pool_free(consumer->pool);
    ac_plan_free(&consumer->plan);
    free(consumer->workers);
    free(consumer);
}
