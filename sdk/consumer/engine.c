#include "consumer/engine.h"

#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"

enum { LOG_AGAIN_MS = 30000 };

void ac_engine_ring(ac_consumer *consumer) {
    eventfd_write(consumer->doorbell, 1);
}

bool ac_engine_has_work(const ac_consumer *consumer) {
    const ac_tenure *tenure = consumer->tenure;
    return tenure && !tenure->ending && !consumer->stop_deadline_ms && !consumer->stats.paused &&
           consumer->stats.running < consumer->capacity && ac_schedule_is_ready(tenure->schedule);
}

void ac_engine_offer_work(ac_consumer *consumer) {
    if (ac_engine_has_work(consumer))
        pthread_cond_signal(&consumer->work);
}

void ac_engine_leave_tenure(ac_tenure *tenure) {
    if (!tenure || --tenure->users)
        return;
    for (size_t i = 0; i < tenure->track_count; i++)
        free(tenure->tracks[i].topic);
    free(tenure->tracks);
    ac_schedule_free(tenure->schedule);
    free(tenure);
}

void ac_engine_trouble(ac_consumer *consumer, ac_troubled who, const ac_error *error) {
    pthread_mutex_lock(&consumer->mutex);
    ac_error *known = &consumer->troubles[who].error;
    int64_t *quiet_until_ms = &consumer->troubles[who].quiet_until_ms;
    bool *logged = &consumer->troubles[who].logged;
    /* With some workers in trouble and others not, it comes and goes all the time. */
    bool is_news = known->status == AC_OK && who != AC_TROUBLE_WORKER;
    bool worth_logging = error && (is_news || !ac_left_ms(*quiet_until_ms));
    bool recovered = !error && *logged;
    if (worth_logging)
        *quiet_until_ms = ac_now_ms() + LOG_AGAIN_MS;
    *logged = error && (*logged || worth_logging);
    if (error)
        *known = *error;
    else
        known->status = AC_OK;
    pthread_mutex_unlock(&consumer->mutex);

    if (worth_logging) {
        ac_error named = *error;
        ac_wrap(&named, "subscription \"%s\"", consumer->plan.options.name);
        ac_log_error(AC_LOG_WARNING, &named);
    } else if (recovered) {
        ac_log(AC_LOG_INFO, "subscription \"%s\" has recovered", consumer->plan.options.name);
    }
}
