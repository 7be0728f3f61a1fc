#include "inbox/subscription.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/log.h"
#include "config/list.h"
#include "trace/trace.h"

enum { RESTART_PAUSE_MS = 5000 };

/* The last third is for recording the answers, publishing their events and handing the lease over. */
int64_t subscription_drain_deadline_ms(const sidecar *host) {
    int64_t deadline_ms = host->stop_deadline_ms;
    return deadline_ms ? deadline_ms - host->settings->shutdown_timeout_ms / 3 : 0;
}

static ac_status open_check(subscription *self, ac_error *error) {
    const check_settings *check = &self->settings->check;
    AC_TRY(entity_prepare(&check->entity, &self->entity, error));
    self->options.check = (ac_consumer_check){.entity = self->entity.description,
                                              .id_from = check->id_from,
                                              .on_absent = (ac_on_absent)check->on_absent,
                                              .wait_ms = check->wait_ms};
    self->options.check.entity.when = check->when;
    if (!check_is_remote(check))
        return AC_OK;
    ac_checker_options where = {.primary = check->primary,
                                .replica = {check->replica_url, check->primary.password},
                                .owner = check->owner};
    return ac_checker_new(&where, &self->options.check.checker, error);
}

static ac_consumer_options options_of(const sidecar *host, const subscription_settings *settings) {
    /* Two services that give a subscription the same name must not share its partitions. */
    char *group = settings->group ? ac_strdup(settings->group)
                                  : ac_format("%s.%s", host->settings->source, settings->name);
    return (ac_consumer_options){.name = settings->name,
                                 .topics = setting_list_join(settings->topics),
                                 .database = host->database,
                                 .kafka = host->kafka,
                                 .group = group,
                                 .types = setting_list_join(settings->types),
                                 .start = (ac_start)settings->start,
                                 .workers = (int)settings->workers,
                                 .drain_ms = host->settings->shutdown_timeout_ms,
                                 .max_attempts = (int)settings->max_attempts,
                                 .backoff_ms = settings->backoff_ms,
                                 .max_backoff_ms = settings->max_backoff_ms,
                                 .release_dead_keys = settings->release_dead_keys,
                                 .no_dead_letters = !settings->dead_letters,
                                 .claim_retention_ms = settings->claim_retention_ms};
}

static ac_verdict handle(const ac_event *event, ac_hosted_work *pending, void *context) {
    subscription *self = context;
    trace_attempt span;
    const ac_event *traced = trace_attempt_begin(&span, event);
    ac_verdict verdict =
        self->hub ? hub_handle(self->hub, traced, pending) : webhook_handle(self->webhook, traced, pending);
    return trace_attempt_end(&span, self->settings->name, verdict);
}

static ac_status renew_consumer(subscription *self, ac_error *error) {
    ac_consumer *fresh;
    AC_TRY(ac_consumer_new_hosted(&self->options, self->hub ? "subscribe" : "http", handle, &fresh, error));
    if (self->hub)
        hub_attach(self->hub, fresh);
    pthread_mutex_lock(&self->mutex);
    ac_consumer_free(self->consumer);
    self->consumer = fresh;
    pthread_mutex_unlock(&self->mutex);
    return AC_OK;
}

ac_status subscription_open(subscription *self, sidecar *host, const subscription_settings *settings,
                            ac_error *error) {
    *self = (subscription){.settings = settings,
                           .host = host,
                           .mutex = PTHREAD_MUTEX_INITIALIZER,
                           .stopping = AC_BELL_INIT,
                           .options = options_of(host, settings)};
    self->options.context = self;
    AC_TRY(open_check(self, error));
    if (ac_secret_is_set(settings->http.url))
        self->webhook = webhook_new(host, settings);
    else
        self->hub = hub_new(host, settings);
    return renew_consumer(self, error);
}

/* A fault in one subscription's set-up must neither stop the service's writes nor need a restart
 * once it is mended. */
static void *consume(void *argument) {
    subscription *self = argument;
    ac_error error;
    ac_status status = ac_consumer_run(self->consumer, &error);
    while (status != AC_OK) {
        ac_log_error(AC_LOG_ERROR, &error);
        if (!ac_bell_wait(&self->stopping, RESTART_PAUSE_MS))
            break;
        status = renew_consumer(self, &error);
        if (status == AC_OK && !ac_bell_is_closed(&self->stopping))
            status = ac_consumer_run(self->consumer, &error);
    }
    return NULL;
}

void subscription_start(subscription *self) {
    self->thread = ac_thread_start("subscription", consume, self);
}

void subscription_stop(subscription *self) {
    ac_bell_close(&self->stopping);
    pthread_mutex_lock(&self->mutex);
    ac_consumer_stop_by(self->consumer, subscription_drain_deadline_ms(self->host));
    pthread_mutex_unlock(&self->mutex);
}

void subscription_join(subscription *self) {
    pthread_join(self->thread, NULL);
}

void subscription_close(subscription *self) {
    ac_consumer_free(self->consumer);
    hub_free(self->hub);
    webhook_free(self->webhook);
    ac_checker_free(self->options.check.checker);
    entity_clear(&self->entity);
    free((void *)self->options.topics);
    free((void *)self->options.types);
    free((void *)self->options.group);
}
