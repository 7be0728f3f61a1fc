#include "runtime/sidecar.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "outbox/schema.h"

#define PART(name) extern const part name##_part;
#include "all_parts.def"
#undef PART

static const part *const parts[] = {
#define PART(name) &name##_part,
#include "all_parts.def"
};

typedef struct {
    sidecar shared;
    size_t started_count;
    struct {
        const part *what;
        void *state;
    } started[AC_COUNT(parts)];
    ac_bell stopped;
} process;

bool sidecar_is_ready(const sidecar *self) {
    return self->ready && self->online;
}

static sigset_t stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    return signals;
}

void sidecar_hold_signals(void) {
    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

static bool wait_for_stop(int64_t timeout_ms) {
    sigset_t signals = stop_signals();
    return sigtimedwait(&signals, NULL, &(struct timespec){timeout_ms / 1000, timeout_ms % 1000 * 1000000}) >
           0;
}

static ac_status start_stage(process *self, part_stage stage, ac_error *error) {
    for (size_t i = 0; i < AC_COUNT(parts); i++) {
        if (parts[i]->stage != stage)
            continue;
        AC_TRY(parts[i]->start(&self->shared, &self->started[self->started_count].state, error));
        self->started[self->started_count++].what = parts[i];
    }
    return AC_OK;
}

/* AC_RETRY if a signal came first. */
static ac_status await_schema(const config *settings, ac_error *error) {
    for (int failures = 1;; failures++) {
        ac_status status = schema_install(settings, error);
        if (status != AC_RETRY)
            return status;
        ac_log_error(AC_LOG_WARNING, error);
        if (wait_for_stop(ac_backoff_ms(failures, 100, 5000)))
            return AC_RETRY;
    }
}

ac_status sidecar_check(const config *settings, ac_error *error) {
    AC_TRY(schema_check_settings(settings, error));
    for (size_t i = 0; i < AC_COUNT(parts); i++)
        if (parts[i]->check)
            AC_TRY(parts[i]->check(settings, error));
    return AC_OK;
}

static ac_status serve(process *self, void (*on_ready)(const config *), ac_error *error) {
    const config *settings = self->shared.settings;
    AC_TRY(sidecar_check(settings, error));
    AC_TRY(start_stage(self, STAGE_ADMIN, error));
    ac_status status = await_schema(settings, error);
    if (status != AC_OK)
        return status == AC_RETRY ? AC_OK : status;
    self->shared.online = true;
    for (part_stage stage = STAGE_RELAY; stage < STAGE_COUNT; stage++)
        AC_TRY(start_stage(self, stage, error));
    self->shared.ready = true;
    ac_log(AC_LOG_INFO, "aftercommit %s is ready for \"%s\"", AFTERCOMMIT_VERSION, settings->source);
    if (on_ready)
        on_ready(settings);
    while (!wait_for_stop(3600000))
        continue;
    ac_log(AC_LOG_INFO, "stopping");
    return AC_OK;
}

/* A part may be stuck on a silent server. Everything survives a crash, so leaving without it is safe. */
static void *enforce_deadline(void *argument) {
    process *self = argument;
    const int64_t grace_ms = 2000;
    if (ac_bell_wait(&self->stopped, ac_left_ms(self->shared.stop_deadline_ms) + grace_ms)) {
        ac_log(AC_LOG_WARNING, "stopped with work in hand, because shutdown_timeout passed; nothing is lost");
        _exit(0);
    }
    return NULL;
}

static void stop_parts(process *self) {
    self->shared.stop_deadline_ms = ac_now_ms() + self->shared.settings->shutdown_timeout_ms;
    self->shared.ready = false;
    pthread_t watchdog = ac_thread_start("watchdog", enforce_deadline, self);
    while (self->started_count--)
        self->started[self->started_count].what->stop(self->started[self->started_count].state);
    ac_bell_close(&self->stopped);
    pthread_join(watchdog, NULL);
}

ac_status sidecar_run(const config *settings, void (*on_ready)(const config *), ac_error *error) {
    sidecar_hold_signals();
    process self = {.shared = {.settings = settings,
                               .database = config_database(settings),
                               .kafka = config_kafka(settings),
                               .committed = AC_BELL_INIT},
                    .stopped = AC_BELL_INIT};
    ac_status status = serve(&self, on_ready, error);
    stop_parts(&self);
    return status;
}
